// Pieces that several pages show.

import { get } from "./api.js";
import { byId, html, nodeLink } from "./dom.js";
import { levelLabel, levelOf } from "./levels.js";
import { ago, dateOf, duration, momentName, secondsSince } from "./time.js";

const STALE_SECONDS = 150;

export const badge = (tone, text) => html("span", { class: `badge ${tone}` }, text);

export const notice = (tone, ...text) => html("p", { class: `notice ${tone}` }, text);

export function stateBadge(node) {
  if (node.state === "retired") return badge("plain", "Retired");
  if (node.replayed) return badge("plain", "Recordings");
  if (node.state === "offline") return badge("bad", "Offline");
  if (node.silent) return badge("bad", "Silent");
  if (node.trouble) return badge("bad", "Needs attention");
  return node.paused ? badge("warn", "Paused") : badge("good", "Listening");
}

export function troubles(node) {
  const lines = node.problems.map((problem) => notice("bad", problem));
  if (node.state !== "offline" && !node.silent) return lines;
  const text = `Its last message came ${ago(node.last_message)}. Check its power and its network.`;
  return [notice("bad", text), lines];
}

export const isLive = (node, source) =>
  source.latest && node.state !== "offline" && !node.paused && secondsSince(source.latest.end) < STALE_SECONDS;

export const captionText = (caption, kind = "") =>
  html("p", { class: caption ? kind : `${kind} wordless` }, caption ?? "Nothing that the model can name");

/** What a source last said. */
export function heard(node, source) {
  const latest = source.latest;
  const name = node.sources.length > 1 ? `${source.source} · ` : "";
  if (!latest) return html("p", { class: "caption wordless" }, `${name}No caption yet`);
  return html(
    "div",
    { class: isLive(node, source) ? "heard" : "heard stale" },
    captionText(latest.caption, "caption"),
    html("div", { class: "spread" }, levelLabel(...levelOf(latest)), html("small", {}, name + ago(latest.end))),
  );
}

export function figure(name, value, note, attributes = {}) {
  const all = { ...attributes, class: `figure ${attributes.class ?? ""}` };
  const parts = [html("span", {}, name), html("strong", {}, value), html("small", {}, note)];
  return html(attributes.href ? "a" : "div", all, parts);
}

export function lasted(item) {
  if (!item.end) return badge("bad", "Going on");
  const length = duration((Date.parse(item.end) - Date.parse(item.start)) / 1000);
  return html("small", {}, item.cut_short ? `${length}, until the node went away` : length);
}

/** A line in a list of captions, detections or alerts. */
export function row(item, what, last) {
  const day = nodeLink(item.node, { source: item.source, date: dateOf(item.start) });
  const doubt = item.time_doubtful && badge("warn", "The node’s clock is in doubt");
  return html(
    "li",
    {},
    html("time", { datetime: item.start }, momentName(item.start)),
    html("span", {}, html("a", { href: day }, item.node), " ", html("small", {}, item.source)),
    html("div", { class: "what" }, what, doubt),
    html("div", { class: "last" }, last),
  );
}

/** Fills the page's list, and has its button fetch more. `onPage` gets the count and the cursor. */
export async function listPages(route, parameters, rowOf, onPage) {
  const [list, more] = [byId("results"), byId("more")];
  async function load(cursor) {
    more.disabled = true;
    const page = await get(route, { ...parameters, limit: 50, cursor }).finally(() => (more.disabled = false));
    const rows = page.items.map(rowOf);
    if (cursor) list.append(...rows);
    else list.replaceChildren(...rows);
    if (cursor) rows[0]?.querySelector("a").focus();
    more.hidden = !page.next;
    more.onclick = () => load(page.next);
    onPage(list.children.length, page.next);
  }
  await load();
}
