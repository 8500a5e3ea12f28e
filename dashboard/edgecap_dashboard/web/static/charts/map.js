// The nodes on a Web Mercator map. It needs no tiles, and draws them if the site has some.

import { site } from "../api.js";
import { fill, html, nodeLink, range, refill, svg } from "../dom.js";
import { bandKeys, bandOf, decibels, key, levelOf, unitName } from "../levels.js";
import { isLive } from "../parts.js";

const TILE = 256;
const EQUATOR_METRES = 40_075_017;
const CLOSEST_ZOOM = 18;
const MOST_NAMES = 40;

/** From 0 to 1 across the world, and from 0 to 1 down it. */
function project({ latitude, longitude }) {
  const radians = (Math.max(-85, Math.min(85, latitude)) * Math.PI) / 180;
  return [longitude / 360 + 0.5, 0.5 - Math.asinh(Math.tan(radians)) / (2 * Math.PI)];
}

function liveLevel(node) {
  const levels = node.sources.filter((source) => isLive(node, source)).map((source) => levelOf(source.latest));
  return levels.sort((a, b) => b[0] - a[0])[0];
}

export class NodeMap {
  nodes = [];
  // Where the user has moved to. Until then, the map fits the nodes.
  chosenView = null;

  constructor(element) {
    this.ground = svg("g");
    this.markers = svg("g");
    this.canvas = svg("svg", { role: "group", "aria-label": "Nodes on a map" }, this.ground, this.markers);
    this.legend = html("div", { class: "legend" });
    const button = (text, label, onclick) => html("button", { "aria-label": label, title: label, onclick }, text);
    const buttons = [
      button("+", "Zoom in", () => this.move(0, 0, 1)),
      button("−", "Zoom out", () => this.move(0, 0, -1)),
      button("⌂", "Show all nodes", () => this.show(this.nodes, null)),
    ];
    fill(element, this.canvas, html("div", { class: "zoom" }, buttons), this.legend);
    this.canvas.onpointermove = (event) => event.buttons === 1 && this.move(-event.movementX, -event.movementY, 0);
    addEventListener("resize", () => this.show(this.nodes));
  }

  move(right, down, closer) {
    const { x, y, zoom } = this.view;
    const size = TILE * 2 ** zoom;
    const next = Math.max(0, Math.min(CLOSEST_ZOOM, zoom + closer));
    this.show(this.nodes, { x: x + right / size, y: y + down / size, zoom: next });
  }

  show(nodes, chosenView = this.chosenView) {
    Object.assign(this, { nodes, chosenView });
    const { width, height } = this.canvas.getBoundingClientRect();
    if (!nodes.length || !width) return;
    this.view = chosenView ?? fit(nodes, width, height);
    const size = TILE * 2 ** this.view.zoom;
    const origin = [this.view.x * size - width / 2, this.view.y * size - height / 2];
    const drawn = JSON.stringify([origin, size, width]);
    if (drawn !== this.drawn) fill(this.ground, ground(origin, this.view.zoom, width, height), scale(this.view, height));
    this.drawn = drawn;

    const placed = nodes.map((node) => [node, ...project(node.place).map((at, axis) => at * size - origin[axis])]);
    const inView = placed.filter(([, x, y]) => x > 0 && x < width && y > 0 && y < height).reverse();
    const units = new Set(nodes.map((node) => liveLevel(node)?.[1]));
    const unit = units.has("dBFS") && !units.has("dB SPL") ? "dBFS" : "dB SPL";
    refill(this.markers, inView.map((marked) => marker(...marked, unit, inView.length <= MOST_NAMES)));
    fill(this.legend, bandKeys(unit), key({ class: "unrated" }, `no level in ${unitName(unit)}`), site.map.attribution);
  }
}

function fit(nodes, width, height) {
  const points = nodes.map((node) => project(node.place));
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  const spread = (values) => Math.max(...values) - Math.min(...values);
  const middle = (values) => Math.min(...values) + spread(values) / 2;
  const size = Math.min((width - 130) / spread(xs), (height - 110) / spread(ys));
  return { x: middle(xs), y: middle(ys), zoom: Math.max(0, Math.min(16, Math.log2(size / TILE))) };
}

function ground([left, top], zoom, width, height) {
  const level = Math.round(zoom);
  const side = (site.map.tiles ? TILE : TILE / 4) * 2 ** (zoom - level);
  const across = (start, length) => range(Math.ceil(length / side) + 1).map((n) => Math.floor(start / side) + n);
  const [columns, rows] = [across(left, width), across(top, height)];
  if (!site.map.tiles) {
    const lines = [columns.map((n) => `M${n * side - left} 0v${height}`), rows.map((n) => `M0 ${n * side - top}h${width}`)];
    return svg("path", { class: "graticule", d: lines.flat().join("") });
  }
  const exists = (n) => n >= 0 && n < 2 ** level;
  const tile = (x, y) => {
    const href = site.map.tiles.replace("{z}", level).replace("{x}", x).replace("{y}", y);
    return svg("image", { href, x: x * side - left, y: y * side - top, width: side + 0.5, height: side + 0.5 });
  };
  return columns.filter(exists).map((x) => rows.filter(exists).map((y) => tile(x, y)));
}

function scale({ y, zoom }, height) {
  const metresPerPixel = EQUATOR_METRES / Math.cosh((0.5 - y) * 2 * Math.PI) / (TILE * 2 ** zoom);
  const most = 110 * metresPerPixel;
  const power = 10 ** Math.floor(Math.log10(most));
  const metres = power * [5, 2, 1].find((digit) => digit * power <= most);
  return [
    svg("path", { class: "scale", d: `M14 ${height - 18}v5h${metres / metresPerPixel}v-5` }),
    svg("text", { x: 19, y: height - 19 }, metres < 1000 ? `${metres} m` : `${metres / 1000} km`),
  ];
}

function marker(node, x, y, unit, named) {
  const level = liveLevel(node);
  const title = `${node.node}: ${level ? decibels(...level) : "no live level"}${node.trouble ? ", needs attention" : ""}`;
  return svg(
    "a",
    { href: nodeLink(node.node), class: node.trouble && "trouble", "data-band": level?.[1] === unit && bandOf(...level), tabindex: -1 },
    svg("title", {}, title),
    (named || node.trouble) && svg("circle", { class: "halo", cx: x, cy: y, r: named ? 18 : 9 }),
    svg("circle", { cx: x, cy: y, r: named ? 10 : 5 }),
    named && svg("text", { x, y: y + 33, "text-anchor": "middle" }, node.node),
  );
}
