"""The few settings by which any tagger's scores become chances, with our encoder or alone."""

from edgecap.inference.sounds import Calibration, Logistic

MIN_CONFIDENCE = 0.15
TAGGER_ALONE = Calibration(
    presence=Logistic(0.3, {"tagger": 1.0, "tagger_of_best": 0.8}),
    detail=Logistic(-2.5, {"tagger_of_kind": 3.0, "tagger_of_rivals": 2.0}),
    further_chance=0.55,
)
_TAGGER_BESIDE_ENCODER = Calibration(
    presence=Logistic(1.1, {"tagger": 0.8, "tagger_of_best": 0.4}),
    detail=Logistic(-0.3, {"tagger_of_kind": 1.0, "tagger_of_rivals": 1.0}),
    further_chance=0.42,
)
# Our encoder's part in the two log-odds.
_PRESENCE_SHARE, _DETAIL_SHARE = 0.55, 0.7


def with_tagger(encoders: Calibration) -> Calibration:
    """Adds the tagger's log-odds to a share of those that were fitted for our encoder."""
    taggers = _TAGGER_BESIDE_ENCODER
    return Calibration(
        _added(taggers.presence, encoders.presence, _PRESENCE_SHARE),
        _added(taggers.detail, encoders.detail, _DETAIL_SHARE),
        taggers.further_chance,
    )


def _added(taggers: Logistic, encoders: Logistic, share: float) -> Logistic:
    def scaled(values: dict[str, float]) -> dict[str, float]:
        return {name: round(share * value, 4) for name, value in values.items()}

    bias = round(taggers.bias + share * encoders.bias, 4)
    return Logistic(bias, scaled(encoders.weights) | taggers.weights, scaled(encoders.offsets))
