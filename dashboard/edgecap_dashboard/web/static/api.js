// The pages' one way to data, and the banner that says when it fails.

import { byId, link } from "./dom.js";

const UNREACHABLE = "The dashboard does not answer. What you see may be out of date.";

async function request(path, options) {
  // A page that was opened as user:password@host may not fetch a relative address.
  const response = await fetch(location.origin + path, options).catch(() => {
    throw new Error(UNREACHABLE);
  });
  const answer = await response.json().catch(() => ({ detail: UNREACHABLE }));
  if (response.ok) return answer;
  throw Object.assign(new Error(answer.detail), { status: response.status });
}

export const get = (path, parameters) => request(link(`/api/${path}`, parameters));

export const post = (path, body = {}) =>
  request(`/api/${path}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });

function showTrouble(text) {
  if (byId("trouble").textContent !== text) byId("trouble").textContent = text;
  byId("trouble").hidden = !text;
}

addEventListener("unhandledrejection", (event) => showTrouble(event.reason.message));
addEventListener("error", (event) => event.error && showTrouble(event.error.message));

export const site = {};

export async function refreshSite() {
  Object.assign(site, await get("site"));
  site.clockOffset = Date.parse(site.now) - Date.now();
  const user = site.username ? ` · ${site.username}` : "";
  byId("zone").textContent = `Times in ${site.timezone.replaceAll("_", " ")}${user}`;
  showTrouble(site.problem ? `Nothing is being recorded: ${site.problem}.` : "");
}

/** Repeats `update` while the page is in view, and less often the longer that it takes. */
export function keepFresh(update, seconds) {
  async function turn() {
    const began = performance.now();
    try {
      if (!document.hidden) await Promise.all([refreshSite(), update()]);
    } catch (error) {
      showTrouble(error.message);
    }
    setTimeout(turn, Math.min(Math.max(seconds * 1000, 10 * (performance.now() - began)), 120_000));
  }
  setTimeout(turn, seconds * 1000);
}

await refreshSite();
