import { get, keepFresh } from "../api.js";
import { showCalendar } from "../charts/calendar.js";
import { showTimeline } from "../charts/timeline.js";
import { ControlPanel } from "../control.js";
import { addOptions, asked, byId, fill, html, link, nodeLink, remember } from "../dom.js";
import { showHealth } from "../health.js";
import { heard, notice, stateBadge, troubles } from "../parts.js";
import { addDays, dateOf, iso, localTime, momentOf, now, periodName } from "../time.js";

const CALENDAR_DAYS = 21;
const SPANS = { day: { days: 1, step: 300 }, week: { days: 7, step: 1800 } };

const name = byId("name").textContent;
const form = byId("view");
const control = new ControlPanel(byId("control"), name);
let latestRequest = 0;

async function updateNode() {
  const node = await get(`nodes/${encodeURIComponent(name)}`);
  fill(byId("state"), stateBadge(node));
  fill(byId("live"), troubles(node), node.sources.map((source) => heard(node, source)));
  byId("live").hidden = !byId("live").children.length;
  showHealth(byId("health"), node);
  control.show(node);
  return node;
}

async function updateCharts() {
  const view = Object.fromEntries(new FormData(form));
  const { days, step } = SPANS[view.span];
  const first = addDays(view.date, 1 - days);
  const place = { node: name, source: view.source };
  const timeline = (from, step, sounds) =>
    get("timeline", { ...place, step, sounds, from: iso(momentOf(from)), to: iso(momentOf(addDays(view.date, 1))) });
  const request = ++latestRequest;
  const [chart, calendar] = await Promise.all([timeline(first, step), timeline(addDays(view.date, 1 - CALENDAR_DAYS), 3600, false)]);
  if (request !== latestRequest) return;

  const searchLink = (from, to) => link("/search", { ...place, from: localTime(from), to: localTime(to) });
  const dayLink = (date) => nodeLink(name, { ...view, span: "day", date });
  byId("period").textContent = periodName(first, view.date);
  fill(
    byId("links"),
    html("a", { class: "button", href: searchLink(Date.parse(chart.from), Date.parse(chart.to)) }, "Search"),
    html("a", { class: "button", href: link("/report", { ...place, from: first, to: view.date }) }, "Report"),
  );
  showTimeline(byId("timeline"), chart, searchLink);
  if (!chart.seconds.some(Boolean)) {
    const text = "No levels were recorded in this period. Choose another date. A node sends them each minute, unless it runs edgecap’s first release.";
    byId("timeline").prepend(notice("plain", text));
  } else if (chart.unit === "dBFS") {
    byId("timeline").prepend(notice("warn", "Uncalibrated: these levels show what is louder and quieter, but not how loud."));
  }
  showCalendar(byId("calendar"), calendar, { dayLink, searchLink, isShown: (date) => date >= first });
}

function changeView() {
  if (!form.checkValidity()) return;
  remember(Object.fromEntries(new FormData(form)));
  return updateCharts();
}

function step(direction) {
  form.date.value = addDays(form.date.value || dateOf(now()), direction * SPANS[form.span.value].days);
  return changeView();
}

async function start(node) {
  const wanted = asked();
  const source = node.sources.find((each) => each.source === wanted.source) ?? node.sources[0];
  addOptions(form.source, node.sources.map((each) => each.source), source?.source);
  byId("source-field").hidden = node.sources.length < 2;
  form.span.value = wanted.span === "week" ? "week" : "day";
  form.date.value = wanted.date ?? "";
  form.date.value ||= dateOf(Math.min(now(), source?.heard_until ? Date.parse(source.heard_until) - 1 : now()));
  form.onchange = changeView;
  form.onsubmit = (event) => event.preventDefault();
  byId("earlier").onclick = () => step(-1);
  byId("later").onclick = () => step(1);
  byId("known").hidden = false;
  keepFresh(updateNode, 3);
  const inUse = () => ["timeline", "calendar"].some((id) => byId(id).matches(":hover, :focus-within"));
  keepFresh(() => form.date.value === dateOf(now()) && !inUse() && updateCharts(), 60);
  await changeView();
}

await updateNode().then(start, (error) => {
  if (error.status !== 404) throw error;
  byId("unknown").hidden = false;
});
