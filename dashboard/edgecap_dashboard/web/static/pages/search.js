import { get } from "../api.js";
import { addOptions, asked, byId, counted, html, link } from "../dom.js";
import { levelLabel, levelOf } from "../levels.js";
import { captionText, lasted, listPages, row } from "../parts.js";
import { iso, momentOf } from "../time.js";

const form = byId("search");
const wanted = asked();
const kind = wanted.kind === "detections" ? "detections" : "captions";

function result(item) {
  const named = item.sounds?.length ? item.sounds : item.events?.slice(0, item.caption ? 1 : 0);
  const sounds = named ?? [item.event];
  const what = [
    (item.caption || !item.event) && captionText(item.caption),
    sounds.map((sound) => html("span", { class: "chip" }, sound.label)),
    item.event && lasted(item),
  ];
  return row(item, what, levelOf(item) && levelLabel(...levelOf(item)));
}

for (const name of ["q", "from", "to", "min_level", "source"]) form[name].value = wanted[name] ?? "";
form.kind.value = kind;
form.node.onchange = () => (form.source.value = "");
form.onsubmit = (event) => {
  event.preventDefault();
  location.href = link("/search", Object.fromEntries(new FormData(form)));
};

const [nodes, sounds] = await Promise.all([get("nodes"), get("sounds")]);
addOptions(form.node, nodes.items.map((node) => node.node).sort(), wanted.node);
addOptions(form.sound, sounds.items.map((sound) => sound.label), wanted.sound);

const { kind: _, ...filters } = Object.fromEntries(new FormData(form));
for (const end of ["from", "to"]) filters[end] &&= iso(momentOf(filters[end]));
byId("csv").href = link(`/api/${kind}`, { ...filters, format: "csv" });

function advice() {
  if (!nodes.items.length) return "Nothing has been recorded yet. The page Now says how to connect a node.";
  const level = filters.min_level > 0 ? " A level above 0 finds only calibrated sources." : "";
  return `Try fewer words, a longer period or a lower level.${level}`;
}

await listPages(kind, filters, result, (count, more) => {
  const found = counted(count, kind === "captions" ? "caption" : "sound");
  byId("count").textContent = !count ? "Nothing found" : more ? `The newest ${found}` : found;
  byId("csv").hidden = !count;
  byId("empty").hidden = count > 0;
  byId("empty").textContent = advice();
}).catch((error) => {
  byId("count").textContent = "The search failed";
  throw error;
});
