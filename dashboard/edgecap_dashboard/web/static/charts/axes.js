// What the charts share.

import { range, svg } from "../dom.js";
import { number, unitName } from "../levels.js";

/** A scale of whole tens of decibels around `levels`, and its grid. */
export function levelAxis(levels, unit, { left, right, top, bottom }) {
  const known = levels.filter((level) => level != null);
  const low = Math.floor((Math.min(...known) - 2) / 10) * 10;
  const high = Math.max(low + 20, Math.ceil((Math.max(...known) + 1) / 10) * 10);
  const y = (level) => bottom - ((level - low) / (high - low)) * (bottom - top);
  const step = high - low > 90 ? 20 : 10;
  const lines = range(Math.floor((high - low) / step) + 1).map((index) => low + index * step);
  const grid = lines.map((level) => [
    svg("line", { class: "grid", x1: left, x2: right, y1: y(level), y2: y(level) }),
    svg("text", { x: left - 6, y: y(level) + 4, "text-anchor": "end" }, number(level)),
  ]);
  return { y, grid: [grid, svg("text", { x: 0, y: top - 12 }, unitName(unit))] };
}

export const hatchPattern = () =>
  svg(
    "pattern",
    { id: "hatch", width: 6, height: 6, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" },
    svg("line", { class: "hatch", x1: 3, x2: 3, y1: 0, y2: 6 }),
  );

export const hatched = (x, y, width, height) =>
  svg("rect", { class: "gap", x, y, width, height, fill: "url(#hatch)" });
