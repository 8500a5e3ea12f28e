import { get, keepFresh, post, site } from "../api.js";
import { addOptions, asked, byId, html, link, remember } from "../dom.js";
import { badge, lasted, listPages, row } from "../parts.js";
import { momentName } from "../time.js";

const form = byId("filter");
let pagesShown = 0;

function acknowledgement(alert) {
  if (alert.acknowledged) {
    const who = alert.acknowledged_by ? ` by ${alert.acknowledged_by}` : "";
    return html("small", { title: momentName(alert.acknowledged), tabindex: -1 }, `Acknowledged${who}`);
  }
  if (site.role !== "operator") return badge("warn", "Not acknowledged");
  async function onclick({ target }) {
    const done = acknowledgement(await post(`alerts/${alert.id}/acknowledge`));
    target.replaceWith(done);
    done.focus();
  }
  return html("button", { onclick }, "Acknowledge");
}

function line(alert) {
  const rule = alert.alert.toLowerCase() !== alert.event.label.toLowerCase() && html("span", { class: "chip" }, alert.alert);
  return row(alert, [html("strong", {}, alert.event.label), rule, lasted(alert)], acknowledgement(alert));
}

function show() {
  const filters = Object.fromEntries(new FormData(form));
  const filtered = Object.values(filters).some(Boolean);
  remember(filters);
  byId("csv").href = link("/api/alerts", { ...filters, format: "csv" });
  pagesShown = 0;
  return listPages("alerts", filters, line, (count) => {
    pagesShown++;
    byId("none-yet").hidden = count > 0 || filtered;
    byId("no-match").hidden = count > 0 || !filtered;
  });
}

addOptions(form.node, (await get("nodes")).items.map((node) => node.node).sort(), asked().node);
form.acknowledged.value = ["true", "false"].includes(asked().acknowledged) ? asked().acknowledged : "";
form.onchange = show;
// A list that moved under the pointer could have the wrong alert acknowledged.
keepFresh(() => pagesShown === 1 && !byId("results").matches(":hover, :focus-within") && show(), 10);
await show();
