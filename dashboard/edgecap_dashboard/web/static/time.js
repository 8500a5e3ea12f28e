// Times in the site's zone, whatever the browser's. A moment is milliseconds since 1970, a date is
// "2026-03-01", and a local time is "2026-03-01T08:15".

import { site } from "./api.js";

export const HOUR = 3_600_000;
const DAY = 24 * HOUR;

const two = "2-digit";
const fields = { year: "numeric", month: two, day: two, hour: two, minute: two, second: two };
const clock = new Intl.DateTimeFormat("en-GB", { ...fields, hourCycle: "h23", timeZone: site.timezone });

export const now = () => Date.now() + site.clockOffset;

export const iso = (moment) => new Date(moment).toISOString();

function localSeconds(moment) {
  const part = Object.fromEntries(clock.formatToParts(new Date(moment)).map((p) => [p.type, p.value]));
  return `${part.year}-${part.month}-${part.day}T${part.hour}:${part.minute}:${part.second}`;
}

export const localTime = (moment) => localSeconds(moment).slice(0, 16);
export const dateOf = (moment) => localSeconds(moment).slice(0, 10);
export const timeOfDay = (moment) => localSeconds(moment).slice(11, 16);

/** A time that the clocks repeat is its first occurrence, and one that they skip moves forward. */
export function momentOf(local) {
  const asUtc = Date.parse(`${local.length === 10 ? `${local}T00:00` : local}Z`);
  const offsetAt = (moment) => Date.parse(`${localSeconds(moment)}Z`) - moment;
  const choices = [asUtc - offsetAt(asUtc - DAY), asUtc - offsetAt(asUtc + DAY)];
  return choices.find((moment) => moment + offsetAt(moment) === asUtc) ?? choices[0];
}

export const addDays = (date, days) => iso(Date.parse(date) + days * DAY).slice(0, 10);

export function dateName(date, options = { weekday: "short", day: "numeric", month: "short" }) {
  return new Date(date).toLocaleDateString("en-GB", { ...options, timeZone: "UTC" }).replace(",", "");
}

export function periodName(first, last) {
  const long = { day: "numeric", month: "long", year: "numeric" };
  if (first === last) return dateName(first, { weekday: "long", ...long });
  const format = new Intl.DateTimeFormat("en-GB", { ...long, timeZone: "UTC" });
  return format.formatRange(new Date(first), new Date(last));
}

export function momentName(moment) {
  const [date, time] = localSeconds(moment).split("T");
  const thisYear = date.slice(0, 4) === dateOf(now()).slice(0, 4);
  return `${dateName(date)}${thisYear ? "" : ` ${date.slice(0, 4)}`}, ${time}`;
}

export function duration(exactSeconds) {
  const seconds = Math.round(exactSeconds);
  const minutes = Math.round(seconds / 60);
  if (seconds < 90) return `${seconds} s`;
  if (minutes < 60) return `${minutes} min`;
  if (minutes < 48 * 60) return `${Math.floor(minutes / 60)} h${minutes % 60 ? ` ${minutes % 60} min` : ""}`;
  return `${Math.round(minutes / 1440)} days`;
}

export const secondsSince = (time) => (now() - Date.parse(time)) / 1000;

export const ago = (time) => (secondsSince(time) < 10 ? "just now" : `${duration(secondsSince(time))} ago`);
