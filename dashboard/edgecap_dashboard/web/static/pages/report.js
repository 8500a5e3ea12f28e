import { get, site } from "../api.js";
import { showHours } from "../charts/hours.js";
import { addOptions, asked, byId, fill, html, link, range, remember } from "../dom.js";
import { bandOf, decibels, number, unitName } from "../levels.js";
import { figure, notice } from "../parts.js";
import { addDays, dateOf, duration, iso, momentOf, now, periodName } from "../time.js";

const USUAL_DAYS = 7;
const WELL_COVERED = 0.9;

const form = byId("choice");
const clock = (hour) => `${String(hour % 24).padStart(2, "0")}:00`;

function percent(share) {
  if (share > 0 && share < 0.01) return "<1%";
  return `${share < 1 ? Math.min(99, Math.round(100 * share)) : 100}%`;
}

function warnings(report) {
  const lines = [];
  if (report.unit === "dBFS") {
    const when = report.calibrated ? "was uncalibrated for a part of this period" : "is uncalibrated";
    const fix = report.calibrated ? "Choose a period that is calibrated throughout." : "Set its calibration_db to get decibels of sound pressure.";
    lines.push(`This source ${when}. Its levels are in dBFS, and cannot be compared with a limit or with another place. ${fix}`);
  }
  if (report.coverage < WELL_COVERED) lines.push(`Only ${percent(report.coverage)} of this period was heard. The figures say nothing of the rest.`);
  if (report.time_doubtful) lines.push("The node’s clock was in doubt for a part of this period.");
  return lines.map((line) => notice("warn", line));
}

function showFigures(report) {
  const value = (level) => (level == null ? "–" : [number(level, 1), " ", html("small", {}, unitName(report.unit))]);
  const indicator = (name, level, note) =>
    figure(name, value(level), note, { "data-band": level == null ? null : bandOf(level, report.unit) });
  const { day, evening, night } = site.periods;
  const period = (name, from, to) =>
    indicator(`L${name}`, report[`l${name}`], `${clock(from)}–${clock(to)}, ${percent(report.coverage_by_period[name])} heard`);
  fill(
    byId("indicators"),
    indicator("Lden", report.lden, report.lden == null ? "Needs day, evening and night" : "Day, evening and night"),
    period("day", day, evening),
    period("evening", evening, night),
    period("night", night, day),
  );
  fill(
    byId("statistics"),
    figure("LAeq", value(report.laeq), "The average"),
    figure("L10", value(report.l10), "Exceeded 10% of the time"),
    figure("L90", value(report.l90), "The background"),
    figure("LAFmax", value(report.lafmax), "The loudest moment"),
    figure("Coverage", percent(report.coverage), "Of the period was heard"),
  );
}

function soundsTable(report, searchLink) {
  function strip(seconds) {
    const most = Math.max(...seconds, 1);
    const cell = (amount, hour) =>
      html("i", { "--share": `${amount && 12 + (88 * amount) / most}%`, title: `${clock(hour)}: ${duration(amount)}` });
    const label = `Mostly at ${clock(seconds.indexOf(Math.max(...seconds)))}`;
    return html("div", { class: "strip", role: "img", "aria-label": label }, seconds.map(cell));
  }
  function line(sound) {
    const level = sound.level == null ? "–" : decibels(sound.level, report.unit);
    const share = sound.share == null ? "–" : percent(sound.share);
    const cells = [sound.count.toLocaleString("en"), duration(sound.seconds), level, share, strip(sound.seconds_by_hour)];
    const name = html("th", { scope: "row" }, html("a", { href: searchLink(sound.label) }, sound.label));
    return html("tr", {}, name, cells.map((cell) => html("td", {}, cell)));
  }
  const hours = html("div", { class: "strip" }, range(4).map((quarter) => html("span", {}, clock(6 * quarter))));
  const head = ["Sound", "Times", "In all", "Level", "Of the noise", hours].map((text) => html("th", { scope: "col" }, text));
  return html("table", { class: "sounds" }, html("thead", {}, html("tr", {}, head)), html("tbody", {}, report.sounds.map(line)));
}

function choice() {
  const [node, source] = form.place.value.split(" / ");
  return { node, source, from: form.from.value, to: form.to.value };
}

function showEmpty(text) {
  byId("empty").textContent = text;
  byId("empty").hidden = false;
}

async function showReport() {
  const { from, to, ...place } = choice();
  remember(choice());
  if (to < from) return showEmpty("The last day is before the first. Choose them again.");
  // Hours that are still to come are not missing.
  const [start, end] = [momentOf(from), momentOf(addDays(to, 1))];
  const unfinished = start < now() && now() < end;
  const report = await get("report", { ...place, from: iso(start), to: iso(unfinished ? now() : end) });
  if (!report.coverage && !report.sounds.length) {
    return showEmpty("No levels or sounds were recorded here in this period. Choose other days, or another place.");
  }
  byId("report").hidden = false;
  byId("place").textContent = form.place.value;
  byId("period").textContent = `${periodName(from, to)}${unfinished ? ", so far" : ""} · ${site.timezone}`;
  document.title = `Noise report, ${form.place.value}, ${from} to ${to}`;
  fill(byId("warnings"), warnings(report));
  showFigures(report);
  byId("by-hour").hidden = !report.coverage;
  if (report.coverage) showHours(byId("hours"), report, site.periods);
  const searchLink = (sound) =>
    link("/search", { kind: "detections", ...place, sound, from: `${from}T00:00`, to: `${addDays(to, 1)}T00:00` });
  const none = html("p", { class: "muted" }, "No sound was detected in this period.");
  fill(byId("sounds"), report.sounds.length ? soundsTable(report, searchLink) : none);
}

const wanted = asked();
const nodes = (await get("nodes")).items.sort((a, b) => a.node.localeCompare(b.node));
const places = nodes.flatMap(({ node, sources }) => sources.map((source) => ({ node, ...source })));
const isWanted = (place) => place.node === (wanted.node ?? place.node) && place.source === (wanted.source ?? place.source);
const place = places.find(isWanted) ?? (wanted.node && wanted);
const nameOf = ({ node, source }) => (source ? `${node} / ${source}` : node);

form.onsubmit = (event) => {
  event.preventDefault();
  location.href = link("/report", choice());
};
byId("print").onclick = () => print();
if (place) {
  addOptions(form.place, places.map(nameOf), nameOf(place));
  form.to.value = wanted.to ?? "";
  form.to.value ||= dateOf(Math.min(now(), place.heard_until ? Date.parse(place.heard_until) - 1 : now()));
  form.from.value = wanted.from ?? "";
  form.from.value ||= addDays(form.to.value, 1 - USUAL_DAYS);
  await showReport();
} else {
  form.hidden = true;
  showEmpty("There is nothing to report on yet. The page Now says how to connect a node.");
}
