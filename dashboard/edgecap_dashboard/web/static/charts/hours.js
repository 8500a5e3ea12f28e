// A report's level for each hour of the day.

import { drawToFit, fill, svg } from "../dom.js";
import { bandOf, decibels, number } from "../levels.js";
import { hatchPattern, hatched, levelAxis } from "./axes.js";

const PRINTED_WIDTH = 760;

export function showHours(element, { hours, unit }, periods) {
  const isNight = (hour) => (hour - periods.night + 24) % 24 < periods.day + 24 - periods.night;

  function draw(width) {
    const box = { left: 34, right: width, top: 24, bottom: 200 };
    const axis = levelAxis(hours.map((hour) => hour.laeq), unit, box);
    const step = (box.right - box.left) / 24;
    const x = (hour) => box.left + hour * step;
    const height = box.bottom - box.top;
    const gap = step > 20 ? 3 : 1;

    function bar({ hour, laeq }) {
      if (laeq == null) return hatched(x(hour), box.top, step, height);
      const y = axis.y(laeq);
      const shape = { x: x(hour) + gap, y, width: step - 2 * gap, height: box.bottom - y, rx: 2 };
      return [
        svg("rect", { class: "bar", "data-band": bandOf(laeq, unit), ...shape }, svg("title", {}, `${hour}:00: ${decibels(laeq, unit, 1)}`)),
        step > 24 && svg("text", { class: "value", x: x(hour + 0.5), y: y - 4, "text-anchor": "middle" }, number(laeq)),
      ];
    }

    const label = ({ hour }) =>
      svg("text", { x: x(hour + 0.5), y: box.bottom + 16, "text-anchor": "middle" }, String(hour).padStart(2, "0"));
    const shade = ({ hour }) => svg("rect", { class: "shade", x: x(hour), y: box.top, width: step + 0.5, height });
    fill(
      element,
      svg(
        "svg",
        { class: "chart", width: "100%", viewBox: `0 0 ${width} 220`, role: "img", "aria-label": "Level by hour of the day" },
        hatchPattern(),
        hours.filter(({ hour }) => isNight(hour)).map(shade),
        svg("text", { x: x(periods.day ? 0 : periods.night), y: box.top - 12, dx: 12 }, "Night is shaded"),
        axis.grid,
        hours.map(bar),
        hours.filter(({ hour }) => step > 20 || hour % 3 === 0).map(label),
      ),
    );
  }

  drawToFit(element, draw);
  onbeforeprint = () => draw(PRINTED_WIDTH);
  onafterprint = () => draw(element.clientWidth);
}
