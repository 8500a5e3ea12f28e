// A node's last report on itself, and its history.

import { counted, fill, html } from "./dom.js";
import { ago, duration, momentName } from "./time.js";

const SOURCE_STATES = {
  starting: "Starting",
  listening: "Listening",
  dead: "Gives no signal",
  clipping: "Too loud for the microphone",
  down: "Cannot be reached",
  ended: "Ended",
};

const facts = (pairs) =>
  html("dl", { class: "facts" }, pairs.filter(Boolean).map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]));

function describeChange({ state, problems }) {
  if (state) return state === "online" ? "Came online" : "Went offline";
  return problems.join("; ") || "All is well again";
}

export function showHealth(element, node) {
  const report = node.health;
  const sources = node.sources.filter((source) => source.state);
  const summary = facts([
    ["Last message", ago(node.last_message)],
    ["Lost messages", node.lost ? node.lost.toLocaleString("en") : "None"],
    ...sources.map(({ source, state }) => [`Source ${source}`, node.paused ? "Paused" : (SOURCE_STATES[state] ?? state)]),
    report && sources.length > 0 && ["Running for", duration(report.uptime_s)],
    report?.outbox && ["Waiting to send", counted(report.outbox.depth, "message")],
    report && ["Software", `edgecap ${report.version}, ${report.model}`],
    node.place && ["Place", `${node.place.latitude.toFixed(5)}, ${node.place.longitude.toFixed(5)}`],
  ]);
  if (!element.children.length) {
    fill(element, html("div"), html("details", {}, html("summary", {}, "History"), html("div")));
  }
  fill(element.firstChild, summary);
  element.lastChild.hidden = !node.changes.length;
  fill(element.lastChild.lastChild, facts(node.changes.map((change) => [momentName(change.time), describeChange(change)])));
}
