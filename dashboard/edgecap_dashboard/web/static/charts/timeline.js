// A source's level over a day or a week, with a lane for each sound under it.

import { drawToFit, fill, html, range, svg } from "../dom.js";
import { decibels, key, unheardKey } from "../levels.js";
import { HOUR, dateName, dateOf, now, timeOfDay } from "../time.js";
import { hatchPattern, hatched, levelAxis } from "./axes.js";

// A node sends its levels once a minute.
const LEVELS_DELAY = 90_000;
const LANE = 30;
const MOST_LANES = 6;

/** The runs of indexes that pass `test`, each as its first and one past its last. */
function runs(count, test) {
  const found = [];
  for (const index of range(count).filter(test)) {
    if (found.at(-1)?.[1] === index) found.at(-1)[1]++;
    else found.push([index, index + 1]);
  }
  return found;
}

function timeTicks(from, to, width) {
  const hours = range(Math.ceil((to - from) / HOUR)).map((hour) => from + hour * HOUR);
  if (hours.length <= 25) {
    const every = width < 600 ? 6 : 3;
    return hours.filter((at) => timeOfDay(at).slice(0, 2) % every === 0).map((at) => [at, timeOfDay(at)]);
  }
  const style = width < 600 ? { weekday: "short" } : undefined;
  const midnights = hours.filter((at) => dateOf(at) !== dateOf(at - HOUR));
  return midnights.map((at) => [at, dateName(dateOf(at), style)]);
}

function describe(data, index) {
  const at = Date.parse(data.from) + index * data.step * 1000;
  const level = data.laeq[index];
  const loudest = data.lafmax[index] == null ? "" : `, loudest ${decibels(data.lafmax[index], data.unit)}`;
  const sounds = data.sounds.filter((sound) => sound.seconds[index]).map((sound) => sound.label);
  const when = `${dateName(dateOf(at))}, ${timeOfDay(at)}–${timeOfDay(at + data.step * 1000)}`;
  const what = level == null ? "no data" : decibels(level, data.unit) + loudest;
  return { at, text: `${when}: ${what}${sounds.length ? `. ${sounds.join("; ")}` : ""}. ` };
}

/** `searchLink` gives the address of what was heard between two moments. */
export function showTimeline(element, data, searchLink) {
  const [from, to, count] = [Date.parse(data.from), Date.parse(data.to), data.laeq.length];
  const lanes = data.sounds.slice(0, MOST_LANES);
  const hasLevels = data.laeq.some((level) => level != null);
  const readout = html("p", { class: "readout muted", "aria-live": "polite" });
  readout.append("Point at the chart, or use the arrow keys on it, to read a moment.");
  const holder = html("div");
  const keys = [key({ class: "trace" }, "Average (LAeq)"), key({ class: "range" }, "Loudest (LAFmax)")];
  fill(element, html("div", { class: "legend" }, keys, unheardKey()), holder, readout);

  drawToFit(holder, (width) => {
    const box = { left: 34, right: width, top: 24, bottom: !hasLevels ? 60 : width < 600 ? 190 : 250 };
    const lanesTop = box.bottom + 26;
    const height = lanesTop + lanes.length * LANE;
    const x = (index) => box.left + (index / count) * (box.right - box.left);
    const xAt = (moment) => x((moment - from) / 1000 / data.step);
    const axis = hasLevels && levelAxis([...data.laeq, ...data.lafmax], data.unit, box);
    const points = (values, [first, end]) => {
      const y = (index) => axis.y(values[index] ?? data.laeq[index]);
      const middle = range(end - first).map((n) => `${x(first + n + 0.5)},${y(first + n)}`);
      return [`${x(first)},${y(first)}`, ...middle, `${x(end)},${y(end - 1)}`];
    };
    const isGap = (index) => data.laeq[index] == null && from + index * data.step * 1000 < now() - LEVELS_DELAY;
    const cursor = svg("line", { class: "cursor", y1: box.top, y2: height, visibility: "hidden" });
    const chart = svg(
      "svg",
      { class: "chart", width: "100%", height, tabindex: 0, role: "img", "aria-label": "Level and sounds over time" },
      hatchPattern(),
      runs(count, isGap).map(([a, b]) => hatched(x(a), box.top, x(b) - x(a), box.bottom - box.top)),
      axis && axis.grid,
      timeTicks(from, to, width).map(([at, text]) => [
        svg("line", { class: "grid", x1: xAt(at), x2: xAt(at), y1: box.top, y2: box.bottom + 18 }),
        svg("text", { x: xAt(at) + 4, y: box.bottom + 16 }, text),
      ]),
      runs(count, (index) => data.laeq[index] != null).map((run) => [
        svg("polygon", { class: "range", points: [...points(data.lafmax, run), ...points(data.laeq, run).reverse()].join(" ") }),
        svg("polyline", { class: "trace", points: points(data.laeq, run).join(" ") }),
      ]),
      lanes.map((sound, lane) => {
        const y = lanesTop + lane * LANE + 17;
        const mark = (seconds, index) => {
          const opacity = 0.6 + 0.4 * Math.min(1, seconds / data.step);
          return svg("rect", { class: "mark", x: x(index), y, width: x(1) - x(0), height: 10, opacity });
        };
        return [
          svg("text", { x: box.left, y: y - 4 }, sound.label),
          svg("rect", { class: "lane", x: box.left, y, width: Math.max(0, box.right - box.left), height: 10 }),
          sound.seconds.map((seconds, index) => seconds > 0 && mark(seconds, index)),
        ];
      }),
      cursor,
    );

    let current = null;
    function pointAt(index) {
      current = Math.max(0, Math.min(count - 1, index));
      const { at, text } = describe(data, current);
      for (const end of ["x1", "x2"]) cursor.setAttribute(end, x(current + 0.5));
      cursor.removeAttribute("visibility");
      readout.classList.remove("muted");
      fill(readout, text, html("a", { href: searchLink(at, at + data.step * 1000) }, "What was heard?"));
    }
    const follow = (event) => {
      const offset = event.clientX - chart.getBoundingClientRect().left - box.left;
      pointAt(Math.floor(offset / (x(1) - x(0))));
    };
    chart.onpointermove = chart.onpointerdown = follow;
    chart.onkeydown = (event) => {
      const move = { ArrowLeft: -1, ArrowRight: 1, PageUp: -12, PageDown: 12, Home: -count, End: count }[event.key];
      if (!move) return;
      event.preventDefault();
      pointAt(current === null ? Math.max(0, data.laeq.findIndex((level) => level != null)) : current + move);
    };
    fill(holder, chart);
  });
}
