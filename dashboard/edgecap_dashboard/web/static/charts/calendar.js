// Days down, hours across, and each hour coloured by its level.

import { fill, html, range } from "../dom.js";
import { bandKeys, bandOf, decibels, unheardKey } from "../levels.js";
import { dateName, localTime, now } from "../time.js";

const FEWEST_DAYS = 7;

/** By local date and hour. The hour that the clocks repeat is one cell. */
function hoursOf(data) {
  const hours = new Map();
  data.laeq.forEach((level, index) => {
    const from = Date.parse(data.from) + index * data.step * 1000;
    const name = localTime(from).slice(0, 13);
    const hour = hours.get(name) ?? { from, energy: 0, seconds: 0 };
    hour.to = from + data.step * 1000;
    hour.energy += data.seconds[index] * 10 ** (level / 10);
    hour.seconds += data.seconds[index];
    hours.set(name, hour);
  });
  return hours;
}

export function showCalendar(element, data, { dayLink, searchLink, isShown }) {
  const hours = hoursOf(data);
  const allDates = [...new Set([...hours.keys()].map((name) => name.slice(0, 10)))];
  const firstHeard = [...hours].find(([, hour]) => hour.seconds)?.[0].slice(0, 10);
  const dates = allDates.filter((date, index) => date >= firstHeard || index >= allDates.length - FEWEST_DAYS);
  const twoDigits = (hour) => String(hour).padStart(2, "0");

  function cell(date, clockHour) {
    const hour = hours.get(`${date}T${twoDigits(clockHour)}`);
    const when = `${dateName(date)}, ${twoDigits(clockHour)}:00`;
    if (!hour || hour.from > now()) return html("td");
    if (!hour.seconds) return html("td", { class: "unheard", title: `${when}: no data` });
    const level = 10 * Math.log10(hour.energy / hour.seconds);
    const title = `${when}: ${decibels(level, data.unit)}, ${Math.ceil(hour.seconds / 60)} min heard`;
    // The keyboard reaches a day by its name, and an hour on that day's chart.
    const search = html("a", { href: searchLink(hour.from, hour.to), title, tabindex: -1 });
    return html("td", { "data-band": bandOf(level, data.unit) }, search);
  }

  const day = (date) =>
    html(
      "tr",
      { class: isShown(date) && "shown" },
      html("th", { scope: "row" }, html("a", { href: dayLink(date) }, dateName(date))),
      range(24).map((hour) => cell(date, hour)),
    );
  const head = range(8).map((third) => html("th", { colspan: 3, scope: "col" }, twoDigits(3 * third)));
  fill(
    element,
    html(
      "table",
      { class: "calendar" },
      html("thead", {}, html("tr", {}, html("th", {}, "Hour"), head)),
      html("tbody", {}, dates.reverse().map(day)),
    ),
    html("div", { class: "legend" }, bandKeys(data.unit), unheardKey()),
  );
}
