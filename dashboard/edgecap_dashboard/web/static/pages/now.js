import { get, keepFresh, site } from "../api.js";
import { NodeMap } from "../charts/map.js";
import { asked, byId, counted, fill, html, nodeLink, refill, remember } from "../dom.js";
import { figure, heard, stateBadge, troubles } from "../parts.js";

const AT_A_TIME = 60;
const MOST_ALERTS = 99;

const map = new NodeMap(byId("map"));
// A card outlives each refresh, so that one never goes away between a press and its release.
const cards = new Map();
let nodes = [];
let shown = AT_A_TIME;

function card(node) {
  if (!cards.has(node.node)) cards.set(node.node, html("li", {}, html("a", { class: "card", href: nodeLink(node.node) })));
  const item = cards.get(node.node);
  item.firstChild.classList.toggle("trouble", node.trouble);
  fill(
    item.firstChild,
    html("div", { class: "spread" }, html("strong", {}, node.node), stateBadge(node)),
    troubles(node),
    node.sources.map((source) => heard(node, source)),
    node.lost > 0 && html("small", {}, `${counted(node.lost, "message")} lost`),
  );
  return item;
}

function showNodes() {
  const wanted = byId("find").value.trim().toLowerCase();
  const matching = nodes.filter((node) => node.node.toLowerCase().includes(wanted));
  const items = matching.slice(0, shown).map(card);
  const list = byId("nodes");
  const unchanged = items.length === list.children.length && items.every((item, n) => item === list.children[n]);
  if (!unchanged) refill(list, items);
  byId("no-match").hidden = matching.length > 0 || !nodes.length;
  byId("more").hidden = matching.length <= shown;
  byId("more").textContent = `Show more of the ${counted(matching.length, "node")}`;
  const placed = matching.filter((node) => node.place);
  byId("map").hidden = !placed.length;
  map.show(placed);
}

function showTotals(alerts) {
  const troubled = nodes.filter((node) => node.trouble).length;
  const open = alerts.next ? `${MOST_ALERTS}+` : alerts.items.length;
  const totals = [
    figure("Working", nodes.length - troubled, `of ${counted(nodes.length, "node")}`),
    figure("Need attention", troubled, troubled ? "listed first below" : "all is well", { class: troubled ? "bad" : "" }),
    figure("Open alerts", open, "not yet acknowledged", { class: open ? "bad" : "", href: "/alerts?acknowledged=false" }),
  ];
  refill(byId("totals"), nodes.length > 0 && totals);
}

function showFootnote() {
  const dropped = site.dropped.malformed + site.dropped.oversized;
  const unplaced = nodes.length > 0 && !nodes.some((node) => node.place);
  fill(
    byId("footnote"),
    unplaced && "To see a map, give each node a latitude and a longitude in its config. ",
    dropped > 0 && `${counted(dropped, "message")} dropped as malformed or too large.`,
  );
}

async function update() {
  const answers = await Promise.all([get("nodes"), get("alerts", { acknowledged: false, limit: MOST_ALERTS })]);
  nodes = answers[0].items;
  byId("empty").hidden = nodes.length > 0;
  byId("finder").hidden = !nodes.length;
  showTotals(answers[1]);
  showNodes();
  showFootnote();
}

byId("first-command").textContent = `edgecap listen --mqtt ${site.broker}`;
byId("find").value = asked().find ?? "";
byId("find").oninput = () => {
  remember({ find: byId("find").value });
  showNodes();
};
byId("more").onclick = () => {
  shown += AT_A_TIME;
  showNodes();
};
keepFresh(update, 2);
await update();
