// Building pages. Text only ever becomes a text node or an attribute, never markup.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const fill = (element, ...children) => element.replaceChildren(...present(children));

/** Like `fill`, but a link that has the keyboard's focus gets it back. */
export function refill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement;
  fill(element, children);
  if (!focused) return;
  const target = focused.getAttribute("href");
  const links = [...element.querySelectorAll("a")];
  links.find((link) => link.getAttribute("href") === target)?.focus({ preventScroll: true });
}

export const range = (count) => Array.from({ length: count }, (_, index) => index);

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function link(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value != null && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export const nodeLink = (node, parameters) => link(`/nodes/${encodeURIComponent(node)}`, parameters);

/** What the page's address asks for. */
export const asked = () => Object.fromEntries(new URLSearchParams(location.search));

export const remember = (parameters) => history.replaceState(null, "", link(location.pathname, parameters));

/** Also adds the chosen value, which a shared link may name though the list lacks it. */
export function addOptions(select, values, chosen) {
  const all = new Set([...values, chosen].filter(Boolean));
  select.append(...[...all].map((value) => html("option", { value }, value)));
  select.value = chosen ?? "";
}

/** Calls `draw` with the element's width, now and whenever that changes. */
export function drawToFit(element, draw) {
  let width = element.clientWidth;
  element.observer?.disconnect();
  element.observer = new ResizeObserver(() => {
    if (element.clientWidth && element.clientWidth !== width) draw((width = element.clientWidth));
  });
  element.observer.observe(element);
  draw(width);
}
