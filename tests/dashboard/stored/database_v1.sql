SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.alerts (
    sequence_id integer NOT NULL,
    start_seq bigint NOT NULL,
    source_id integer NOT NULL,
    start_ms bigint NOT NULL,
    end_ms bigint,
    phrase_id integer NOT NULL,
    level integer,
    fields bytea NOT NULL,
    acknowledged_ms bigint,
    acknowledged_by text,
    announced boolean NOT NULL
);
CREATE TABLE public.captions (
    sequence_id integer NOT NULL,
    seq bigint NOT NULL,
    source_id integer NOT NULL,
    start_ms bigint NOT NULL,
    end_ms bigint,
    phrase_id integer NOT NULL,
    level integer,
    fields bytea NOT NULL
);
CREATE TABLE public.detections (
    sequence_id integer NOT NULL,
    detection bigint NOT NULL,
    source_id integer NOT NULL,
    start_ms bigint NOT NULL,
    end_ms bigint,
    phrase_id integer NOT NULL,
    level integer,
    fields bytea NOT NULL,
    sound_id integer NOT NULL,
    laeq_dbfs double precision,
    lafmax_dbfs double precision,
    calibration_db double precision
);
CREATE TABLE public.edgecap_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.health (
    node text NOT NULL,
    start_ms bigint NOT NULL,
    boot text NOT NULL,
    problems text NOT NULL,
    fields bytea NOT NULL
);
CREATE TABLE public.identity (
    name text NOT NULL
);
CREATE TABLE public.levels (
    sequence_id integer NOT NULL,
    seq bigint NOT NULL,
    source_id integer NOT NULL,
    start_ms bigint NOT NULL,
    calibration_db double precision,
    laeq bytea NOT NULL,
    lafmax bytea NOT NULL,
    time_doubtful boolean NOT NULL
);
CREATE TABLE public.nodes (
    node text NOT NULL,
    state text NOT NULL,
    boot text,
    latitude double precision,
    longitude double precision,
    arrived_ms bigint NOT NULL,
    health bytea,
    announced_silent boolean NOT NULL
);
CREATE TABLE public.notices (
    id integer NOT NULL,
    address_digest text NOT NULL,
    kind text NOT NULL,
    start_ms bigint NOT NULL,
    text text NOT NULL
);
CREATE SEQUENCE public.notices_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.notices_id_seq OWNED BY public.notices.id;
CREATE TABLE public.phrases (
    id integer NOT NULL,
    digest bytea NOT NULL,
    caption text,
    words text NOT NULL,
    sounds text NOT NULL
);
CREATE SEQUENCE public.phrases_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.phrases_id_seq OWNED BY public.phrases.id;
CREATE TABLE public.receipts (
    sequence_id integer NOT NULL,
    seq bigint NOT NULL,
    start_ms bigint NOT NULL
);
CREATE TABLE public.rejections (
    cause text NOT NULL,
    count bigint NOT NULL
);
CREATE TABLE public.sequences (
    id integer NOT NULL,
    source_id integer NOT NULL,
    boot text NOT NULL,
    kind text NOT NULL,
    first_seq bigint NOT NULL,
    last_seq bigint NOT NULL,
    received bigint NOT NULL,
    longest_ms bigint NOT NULL,
    latest_ms bigint NOT NULL,
    arrived_ms bigint NOT NULL
);
CREATE SEQUENCE public.sequences_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.sequences_id_seq OWNED BY public.sequences.id;
CREATE TABLE public.sessions (
    slot integer NOT NULL,
    alive_ms bigint NOT NULL
);
CREATE TABLE public.sounds (
    id integer NOT NULL,
    audioset_id text NOT NULL,
    label text NOT NULL
);
CREATE SEQUENCE public.sounds_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.sounds_id_seq OWNED BY public.sounds.id;
CREATE TABLE public.sources (
    id integer NOT NULL,
    node text NOT NULL,
    source text NOT NULL
);
CREATE SEQUENCE public.sources_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.sources_id_seq OWNED BY public.sources.id;
CREATE TABLE public.statuses (
    id integer NOT NULL,
    node text NOT NULL,
    boot text,
    state text NOT NULL,
    start_ms bigint NOT NULL
);
CREATE SEQUENCE public.statuses_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.statuses_id_seq OWNED BY public.statuses.id;
ALTER TABLE ONLY public.notices ALTER COLUMN id SET DEFAULT nextval('public.notices_id_seq'::regclass);
ALTER TABLE ONLY public.phrases ALTER COLUMN id SET DEFAULT nextval('public.phrases_id_seq'::regclass);
ALTER TABLE ONLY public.sequences ALTER COLUMN id SET DEFAULT nextval('public.sequences_id_seq'::regclass);
ALTER TABLE ONLY public.sounds ALTER COLUMN id SET DEFAULT nextval('public.sounds_id_seq'::regclass);
ALTER TABLE ONLY public.sources ALTER COLUMN id SET DEFAULT nextval('public.sources_id_seq'::regclass);
ALTER TABLE ONLY public.statuses ALTER COLUMN id SET DEFAULT nextval('public.statuses_id_seq'::regclass);
INSERT INTO public.alerts VALUES (1, 0, 1, 1798371440926, 1798371450926, 1, NULL, '\x43242958b22bce2c4acd23948880161b67e726237b2f18a60f1e6f96b51829b81600', 1798371432290, 'ada', true);
INSERT INTO public.captions VALUES (2, 0, 1, 1798371420926, 1798371422926, 8, 7310, '\x43f78aa52576bf10887f4bd42835b3c8a844519c9b5a5c9299ac90084e0ac53a0a05a9400b9003c21245bf69495e653c72da4c2ccac6a39c507ab3b040516e5e946c9e821c334ef9e5bae5f9e5285a4cd1b4c4671be5216989cc2c40c92c6618316964aa67822b328d704426a150b604db8214dd46667a96a8316ea1871ee7e6c620219468b734d4b3ac0500');
INSERT INTO public.captions VALUES (2, 1, 1, 1798371420926, 1798371424926, 8, 6720, '\x85934b0a80300c44afe201b48b486db3f516ae44aaa0881f5428dedee22a899fee67189237234f417cbf25c21f39d2c2f627134fdd7e0c2e69ee2aec69b27621803e02995f1ff359d36e36dbf8238ff5cd5a26379b332d25532e3ef38b67162d2cf50833b154c3cac6523c488251fa0b267cc08c7d19ef14823b076505f1301809dd2890dc3194ff02');
INSERT INTO public.captions VALUES (2, 2, 1, 1798371420926, 1798371426926, 8, 7280, '\x43f78aa52576bf10887f4b6392128085258a72338b8c4a14b373538b4b32931512c11a8b75140a5281eec1addfb424af321e3929271665e3516e5e946c9e821c334ef9e5bae5f9e5285a4cd1b4c4671be5216989cc2c40c92ce608e5e00c6660688c9cb9c23332730b528b143452f2d3355173197a0a3032d333c395088c70240242b16309b60529991899eb19a1a6140b90ad2869c5dc48cf022db9581a02732300');
INSERT INTO public.captions VALUES (2, 4, 1, 1798371420926, 1798371430926, 8, 7050, '\x9594410e82301045afd2a5264868496967eb258c2b42a04a835002c4064f6fc5851d0489dbe6ff6967e6fdce5b0158ee6563ff10ff058004244f6439a2dab5ea079d936c32f60169957bcfba9f0fcd98fa28675df5432eba5c14fe668ec61eacb1c8c26796b4628d6739eb1685457ee453c0221afbe13a95ba6e55477685b9ee911127873ef805e1dde8225301713637066b6e77850641e917414cbc7ec86588d80a445bdb85e9160f330621c7a4c93099b126224ff33e02ead2fc04');
INSERT INTO public.captions VALUES (2, 5, 1, 1798371422926, 1798371432926, 8, 4300, '\x43f78aa50576bf10887f4b4392128085258a72338b8c4a14b373538b4b32931512c11a8b75140a5281eec1addfb424af321e3929271665a3283743516e5e946c9e821c334ef9e5bae5f9e5285a8cd1b4c4671be5216989cc2c40c92ca836589ae59a5721a9f6cbcf2c46897843d4f04ace4249a9019979d90a79187a30128b91859e29aef4628423bd108a484892444a51a6e6a012173951990083072d5d991823298208995a024b0500');
INSERT INTO public.captions VALUES (2, 6, 1, 1798371424926, 1798371434926, 8, 4300, '\x95944b0a83301445b79205b40553f39b7601c5694722a9d03498880a6257dfb44eded58a741acee5f1724fb25cc5e8dfbbecf46fd016a91f13c04ddd0fceb2eaab427f606d9d06d0fc5ffe68c4c510a6929a5c751e7009b8eaacbad3622e713c8e71c46230517a1e48e2e65a782a38c0c846bd087d8dae87da33f4d43ec1d3c205cfc22a93ad5ce1fa64b674e11bbaecf5381b498412eaf3e152a7f2743d0badf23381e62361d2a7f006');
INSERT INTO public.captions VALUES (2, 7, 1, 1798371426926, 1798371436926, 8, 4300, '\x43f78a250ebf10887f4b4392128085258a72338b8c4a14b373538b4b32931512c11a8b75140a5281eec1addfb424af321e3929271665a3283743516e5e946c9e821c334ef9e5bae5f9e5a83183aa233edb280f49476466014a5e31474d7866b9e65548aafdf2338b51e2dd1035a12667a124d480ccbc6c853c0c3d469889c550cf0c577a31c2915e0845a439d816a414656a0e2a71911395093007a3a52b136324451021534b3df35a00');
INSERT INTO public.captions VALUES (2, 8, 1, 1798371428926, 1798371438926, 5, 4310, '\x43f78aa53176bf10887f4bd42835b3c8a844519c9b5a5c9299ac90084e0ac53a0a05a9400b9003c292a40484a6dcb424af321e3929271665e3516e5e946c9e821c334ef9e5bae5f9e5285ad0929259ae7915920ebffccc629498343243b3223edb280f49436466014ae6b240519e9c8592520332f3b215f2d0ad3034c34c2d26a0b4873dc118e14830846332163549999ae959a2a62a1370218c92b04c8cf50cd1d2961950552d00');
INSERT INTO public.captions VALUES (2, 9, 1, 1798371430926, 1798371440926, 9, 4310, '\x8d93410ec2201045afd20398260506ca25d49d4b6308d84ac414d4349e5e74c5476bdccfcbf087f7eb289abe67d1f2ac1e4598f5654c1045e2379913dc7e3b06df849a21d4c60cf3be6076c378b59f1053e81af3730965f3a3cb070304f7a878f4864a33725fd0b94e02d1f3ded54b7e8c7391e204f3779b564dba450714568cfc240a6863ec2160216b5988b5dd922f6cc197ff8eace9bdac108b64abd12d913fbdd24bf0d783c030d2b9c04f');
INSERT INTO public.captions VALUES (2, 10, 1, 1798371432926, 1798371442926, 9, 7340, '\x95934d0ac2301046af9213049ad8fc5c4204172e8ba6d18e6d62db48114fafe066266dc1ee6798f7f1bdc9a39476398b5541bf5198fd03128922694df5ed32e09e60828ed5feea63f22cc1e823d1c79065ddf75598b042dd790c648136edeea4e903c496c59c505042d90687eb39cea0c4264db371d7bc2a347e6ae0e9179836fd4d61e7be14dcae29235694f90fadfc1d436e09c555a657c14d6698967c974b66be393f');
INSERT INTO public.captions VALUES (2, 11, 1, 1798371434926, 1798371444926, 4, 8450, '\x95d4510e83200c00d0ab7080c5a438402fb19f1d6071c82651c041e2c74e3f3397ac7523c63f424a49db07eb5264a696f67e7de0bedbc90eac3537e39361c946e3c9c86a3288b2771a77e2bc11afc6f1e2264c6868a22307c42e7050ed12078a3a02aeff0c927521fa03d34dfcacbae0fbe50ffb6692349374ea89329d824d0404ec140c3f80f8fcbc728678c6d0e67ca47adf839c812804a556167c85ad3aa29865ab96b3f917');
INSERT INTO public.captions VALUES (2, 12, 1, 1798371436926, 1798371446926, 4, 8060, '\xc3f08a1176bfa4a4271522877b6659668e424a6a5a6a5e71aa427166516a1e4a9459a2448471766e3272480413506f5e50109f5b869c8472128b725134a0c5b4a1513296a056c8c82fcad351484e2c82b232f2f3b221a50c22995b929418d194134ae98616a8ee34cb35af42d2e0979f598c92200c494cc1861809c8d0125440624f434638d210c1f8313702db8394ce80d6a02535333df4c46601cc6168e9cdd258cfb21600');
INSERT INTO public.captions VALUES (2, 13, 1, 1798371438926, 1798371448926, 4, 7860, '\x95d4510e83200c06e0ab708085a4e86639c70eb028b24914544c3cbf4b34113ac9c21b0f25a47fbf425b41b8eea5fd347398bb59cdc05afdd66ed16c315ebbf41c8adeaa3088272d2f65545f4dd3cbaea1a0a1f636ba70cf1214eb9420d4c55c58377a7763aaf6c7a91b5dbf7f49e74ec82ce780791ee18703201729112221e26fdcb8bf13a811c0099c074742a7424ef5c8e21bed06');
INSERT INTO public.captions VALUES (2, 14, 1, 1798371440926, 1798371450926, 4, 8530, '\x43f78a853176bfa4a4271522877b6659668e424a6a5a6a5e71aa427166516a1e4a3ca0261ee3ecdc64e4900846576f6289a2debca0203eb70c3909e52416e5a26830252909a1264f4b43a3642c11a390915f94a7a3909c58046565e4e76543ca2432d3b9a13946fc1a9a81ca2fec516c84238a09069f8531d81ea4646068024a94c829c158cf082d2d5898ea19a325074b3360920400');
INSERT INTO public.captions VALUES (2, 15, 1, 1798371442926, 1798371452926, 4, 4520, '\x85d4590e83201006e0ab7000638a059743b42f3d40e3422b4116d190a6a7ef621f6688d6371efe0999990fe256caf556ba7b33c2b1cb2007d2899b30932093f4c2a035603b47a55b38884b9c6725ca17ce5d75808286da6b54800555346b57264d7aeb4d42dadaff4ebd356af9643670ed51c4cc0bef540fef3d598b5e508ee2f4311e144578e7791009696c90a6167f4aab5c174f5079b6728af3b1249aa7740b53b6816977530b58e08db30f19488e7d1121758ca759048f57ef61be00');
INSERT INTO public.captions VALUES (2, 16, 1, 1798371444926, 1798371454926, 4, 4300, '\x85d4410e83201005d0ab7000174545f410eda6076814692508281ad2f4f4d5d8c50cd5b823e44fc8ccbcf0d70adbefa57d35239cbb0aaa27ad7c4a3b4932292f2dda03c6936923e024ee713e2f519e0fc3c30448a8afbd410598504553b1336ad2396f13226aff3b75ceeaed9739d07566113baf0ac33f207e736a42fba505cad3f778d114f19de75e26a47141d91a9762cbdc0fba832d5e9d8be231255aae5fe5bea6f440d3e9a6f8f60e10c7f8fa0c44972fb02377790642db15ab96697e01');
INSERT INTO public.captions VALUES (2, 17, 1, 1798371446926, 1798371456926, 4, 4300, '\x85945b0ac2301045b7920588d057623621820b909a461bf36a53a820b8772df163a66decdf30dc30ccbd27335f851ed67769eed71efaae466548236fd20d920c2a4897cea1d0564023ce7379c9919e75ddc58e902053078b1e60de78968b15a749eb83db1151875fd57aa7e39149c0b58522069753cb5e407ef46a40f16614fbc02bf3843f4e1af3472e1e08df93729ab8c5887c8150c6a713b94e519ea06833221a5105a4556c1a03612bbf06cd782b0b208aad8aefd9fb03');
INSERT INTO public.captions VALUES (2, 18, 1, 1798371448926, 1798371458926, 3, 4310, '\xa594410ac2301045afd2034831694ccc254470e1b29450484c9394284504efae44c1fc365db9cb62feccfc9937995b612b5e24a1aa60a6d221fa4da5baf87de9e0ede78e7fdb16b095c63ac87432b1f7c0128778318ead9b729e862e3a10204f923bf1c8e20fc15c61ea040ba80b607234de567ea141c2e97eda2a3031a409e60a3c20a5ef6d26386b73eb0b651640d0f4e19599a02b4cfcb12c26520719513b5e4b848aa596802bd6d46486167f473d5f');
INSERT INTO public.captions VALUES (2, 19, 1, 1798371450926, 1798371460926, 9, 4310, '\xc3f00a0ebf589ae59a572179c62f3fb318c52b26a84920390b25ec0332f3b215f2d0f518a32684e48c8a78243de1199925a9989a8c50d383b151b1197232762fcd2bcec82fd151482f05faab0845aba12146789b1ae919e20a72231c414e9c3bcdcdc19621c58da9999e256af49800d3205a0c9918831c841249a696c03c0000');
INSERT INTO public.detections VALUES (3, 0, 1, 1798371421226, 1798371430426, 7, 7190, '\xc39aa40c082421c2e9c1d2b216d55d46167a86e8816d68a9678ae63e73433d4b8c28b000452c00', 4, -28.1, -19.5, 100);
INSERT INTO public.detections VALUES (3, 1, 1, 1798371440926, 1798371450926, 6, 8220, '\x832629635c490a6b12025a6b9c9d9b8cecb9e0cca2d43c14af99d4a2baccd05ccf023db80d8d40b919c58516467a98916061a167500b00', 1, -17.8, -12, 100);
INSERT INTO public.edgecap_version VALUES ('1');
INSERT INTO public.health VALUES ('corner-7', 1798371421651, 'ffa9f8d2', '', '\xc3961a81aecb4b2dd23547a4cab4b444cb348b1423a008a2dc30d33534d235320f3134b43236b73230d4333335442b37f4cc08971cd8bd6b449332a558af3cb18cb882c594e282c590ce050b00');
INSERT INTO public.health VALUES ('corner-7', 1798371424953, 'ffa9f8d2', '', '\xc3961a81aecb4b2dd23547a4cab4b444cb348b1423a008a2dc30d33534d235320f3134b43236b73230d1b33435462d378cf52c09971cd8bd6b44719902d4999a82549e14eb9527961157a8180dbd520500');
INSERT INTO public.identity VALUES ('2240098d');
INSERT INTO public.levels VALUES (4, 0, 1, 1798371420000, 100, '\xc6e956f59cf5e4f3e6f16af556f59cf5e4f3e6f16af5bce9bce9bce9c6e9bce9b2e9d0e9bce9c6e90eed48f4a0f676f8cefa52f948f4a0f676f8cefa52f9bce9bce9bce9c6e9bce9b2e9d0e9bce9c6e9c6e9', '\x54e836f762f8d2f6baf53af836f762f8d2f6baf53af824f0dae9dae9eee9dae9dae9eee9dae9e4e9d4ef28f690f720f950fbbafaaef790f720f950fbbafaaef724ebdae9eee9dae9dae9eee9dae9e4e9e4e9', false);
INSERT INTO public.nodes VALUES ('corner-7', 'offline', 'ffa9f8d2', 52.2, 0.12, 1798371431938, '\xc3961a81aecb4b2dd23547a4cab4b444cb348b1423a008a2dc30d33534d235320f3134b43236b73230d1b33435462d378cf52c09971cd8bd6b44719902d4999a82549e14eb9527961157a8180dbd520500', false);
INSERT INTO public.notices VALUES (1, '0123456789abcdef', 'alert', 1798371440926, 'Alert siren at corner-7/mic: Siren');
INSERT INTO public.phrases VALUES (1, '\x14e64c5d306fdb122624707a8528f6da', NULL, ' siren siren', '
/m/03kmc9
siren
');
INSERT INTO public.phrases VALUES (2, '\x291a6016d5877f301661c9c10b1f0717', 'an alarm is ringing', ' an alarm is ringing alarm', '
/m/07pp_mv
alarm
');
INSERT INTO public.phrases VALUES (3, '\x2f7389155e5621c5b4f6e43ff4e583f0', 'a car horn is honking', ' a car horn is honking', '
/m/0912c9
vehicle horn, car horn, honking
');
INSERT INTO public.phrases VALUES (4, '\x67a486d5cf42c7b07528591ad16655db', 'a siren is going off', ' a siren is going off', '
/m/03kmc9
siren
');
INSERT INTO public.phrases VALUES (5, '\x8a1259547199ba7adad276177ebe7aaf', 'a dog is barking', ' a dog is barking', '
/m/0bt9lr
dog
');
INSERT INTO public.phrases VALUES (6, '\xb84227a27c9ffbb0f47ee1938b364eef', 'a siren is going off', ' a siren is going off siren', '
/m/03kmc9
siren
');
INSERT INTO public.phrases VALUES (7, '\xc2a8908b37466a8be1970536127544ed', 'a dog is barking', ' a dog is barking dog', '
/m/0bt9lr
dog
');
INSERT INTO public.phrases VALUES (8, '\xdae9482926592f40e5b62d5f1265e638', 'a dog is barking repeatedly', ' a dog is barking repeatedly', '
/m/0bt9lr
dog
');
INSERT INTO public.phrases VALUES (9, '\xec8e1225ec79036db1c5c85ee878330c', 'static noise is hissing', ' static noise is hissing', '
/m/0chx_
white noise
');
INSERT INTO public.receipts VALUES (3, 0, 1798371421226);
INSERT INTO public.receipts VALUES (3, 1, 1798371421226);
INSERT INTO public.receipts VALUES (3, 2, 1798371440926);
INSERT INTO public.receipts VALUES (3, 3, 1798371440926);
INSERT INTO public.receipts VALUES (1, 0, 1798371440926);
INSERT INTO public.receipts VALUES (1, 1, 1798371440926);
INSERT INTO public.rejections VALUES ('malformed', 2);
INSERT INTO public.sequences VALUES (1, 1, 'ffa9f8d2', 'alert/siren', 0, 1, 2, 10000, 1798371450926, 1798371432200);
INSERT INTO public.sequences VALUES (2, 1, 'ffa9f8d2', 'caption', 0, 19, 19, 10000, 1798371460926, 1798371432200);
INSERT INTO public.sequences VALUES (3, 1, 'ffa9f8d2', 'detection', 0, 3, 4, 10000, 1798371450926, 1798371432200);
INSERT INTO public.sequences VALUES (4, 1, 'ffa9f8d2', 'levels', 0, 0, 1, 41000, 1798371461000, 1798371432200);
INSERT INTO public.sessions VALUES (0, 1798371432227);
INSERT INTO public.sounds VALUES (1, '/m/03kmc9', 'Siren');
INSERT INTO public.sounds VALUES (2, '/m/07pp_mv', 'Alarm');
INSERT INTO public.sounds VALUES (3, '/m/0912c9', 'Vehicle horn, car horn, honking');
INSERT INTO public.sounds VALUES (4, '/m/0bt9lr', 'Dog');
INSERT INTO public.sounds VALUES (5, '/m/0chx_', 'White noise');
INSERT INTO public.sources VALUES (1, 'corner-7', 'mic');
INSERT INTO public.statuses VALUES (1, 'corner-7', 'ffa9f8d2', 'online', 1798371431927);
INSERT INTO public.statuses VALUES (2, 'corner-7', 'ffa9f8d2', 'offline', 1798371431938);
SELECT pg_catalog.setval('public.notices_id_seq', 1, true);
SELECT pg_catalog.setval('public.phrases_id_seq', 9, true);
SELECT pg_catalog.setval('public.sequences_id_seq', 4, true);
SELECT pg_catalog.setval('public.sounds_id_seq', 5, true);
SELECT pg_catalog.setval('public.sources_id_seq', 1, true);
SELECT pg_catalog.setval('public.statuses_id_seq', 2, true);
ALTER TABLE ONLY public.alerts
    ADD CONSTRAINT alerts_pkey PRIMARY KEY (sequence_id, start_seq);
ALTER TABLE ONLY public.captions
    ADD CONSTRAINT captions_pkey PRIMARY KEY (sequence_id, seq);
ALTER TABLE ONLY public.detections
    ADD CONSTRAINT detections_pkey PRIMARY KEY (sequence_id, detection);
ALTER TABLE ONLY public.edgecap_version
    ADD CONSTRAINT edgecap_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.health
    ADD CONSTRAINT health_pkey PRIMARY KEY (node, start_ms, boot);
ALTER TABLE ONLY public.identity
    ADD CONSTRAINT identity_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.levels
    ADD CONSTRAINT levels_pkey PRIMARY KEY (sequence_id, seq);
ALTER TABLE ONLY public.nodes
    ADD CONSTRAINT nodes_pkey PRIMARY KEY (node);
ALTER TABLE ONLY public.notices
    ADD CONSTRAINT notices_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.phrases
    ADD CONSTRAINT phrases_key UNIQUE (digest);
ALTER TABLE ONLY public.phrases
    ADD CONSTRAINT phrases_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.receipts
    ADD CONSTRAINT receipts_pkey PRIMARY KEY (sequence_id, seq);
ALTER TABLE ONLY public.rejections
    ADD CONSTRAINT rejections_pkey PRIMARY KEY (cause);
ALTER TABLE ONLY public.sequences
    ADD CONSTRAINT sequences_key UNIQUE (source_id, boot, kind);
ALTER TABLE ONLY public.sequences
    ADD CONSTRAINT sequences_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (slot);
ALTER TABLE ONLY public.sounds
    ADD CONSTRAINT sounds_key UNIQUE (audioset_id, label);
ALTER TABLE ONLY public.sounds
    ADD CONSTRAINT sounds_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.sources
    ADD CONSTRAINT sources_key UNIQUE (node, source);
ALTER TABLE ONLY public.sources
    ADD CONSTRAINT sources_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.statuses
    ADD CONSTRAINT statuses_pkey PRIMARY KEY (id);
CREATE INDEX alerts_by_level ON public.alerts USING btree (level, start_ms);
CREATE INDEX alerts_by_phrase ON public.alerts USING btree (phrase_id, start_ms, source_id, level);
CREATE INDEX alerts_by_source ON public.alerts USING btree (source_id, start_ms, level);
CREATE INDEX alerts_by_time ON public.alerts USING btree (start_ms);
CREATE INDEX alerts_to_announce ON public.alerts USING btree (announced);
CREATE INDEX captions_by_level ON public.captions USING btree (level, start_ms);
CREATE INDEX captions_by_phrase ON public.captions USING btree (phrase_id, start_ms, source_id, level);
CREATE INDEX captions_by_source ON public.captions USING btree (source_id, start_ms, level);
CREATE INDEX captions_by_time ON public.captions USING btree (start_ms);
CREATE INDEX detections_by_level ON public.detections USING btree (level, start_ms);
CREATE INDEX detections_by_phrase ON public.detections USING btree (phrase_id, start_ms, source_id, level);
CREATE INDEX detections_by_source ON public.detections USING btree (source_id, start_ms, level);
CREATE INDEX detections_by_time ON public.detections USING btree (start_ms);
CREATE INDEX detections_open ON public.detections USING btree (source_id, start_ms, end_ms) WHERE (end_ms IS NULL);
CREATE INDEX health_by_time ON public.health USING btree (start_ms);
CREATE INDEX levels_by_source ON public.levels USING btree (source_id, start_ms);
CREATE INDEX levels_by_time ON public.levels USING btree (start_ms);
CREATE INDEX notices_by_address ON public.notices USING btree (address_digest, id);
CREATE INDEX receipts_by_time ON public.receipts USING btree (start_ms);
CREATE INDEX statuses_by_node ON public.statuses USING btree (node, start_ms);
