// Pausing a node, and changing its settings.

import { get, post, site } from "./api.js";
import { fill, html } from "./dom.js";
import { notice } from "./parts.js";

const GROUPS = ["construction", "traffic", "aircraft", "music", "voices", "dogs", "alarms"];
const SENSITIVITIES = { low: "Low", normal: "Normal", high: "High" };

const field = (name, input) => html("label", { class: "field" }, name, input);

/** One rule's fields. `read` gives the rule with the user's changes, and its other keys as they were. */
function ruleEditor(rule) {
  const named = rule.event ?? rule.group ?? "";
  const sound = html("input", { value: named, list: "sound-names", required: true, maxlength: 200 });
  const choices = { ...(rule.sensitivity ? {} : { "": "As set" }), ...SENSITIVITIES };
  const sensitivity = html("select", {}, Object.entries(choices).map(([value, text]) => html("option", { value }, text)));
  sensitivity.value = rule.sensitivity ?? "";
  const hours = html("input", { value: rule.hours ?? "", placeholder: "22:00-07:00", maxlength: 50 });
  const remove = html("button", { type: "button", "aria-label": "Remove this rule" }, "×");
  const element = html("li", {}, field("Sound", sound), field("Sensitivity", sensitivity), field("Only during", hours), remove);
  remove.onclick = () => {
    element.parentElement.nextElementSibling.focus();
    element.remove();
  };
  element.read = () => {
    const edited = { ...rule, hours: hours.value.trim() || undefined };
    const wanted = sound.value.trim();
    if (wanted !== named) Object.assign(edited, GROUPS.includes(wanted) ? { group: wanted, event: undefined } : { event: wanted, group: undefined });
    if (sensitivity.value) Object.assign(edited, { sensitivity: sensitivity.value, score: undefined, duration: undefined });
    return edited;
  };
  return element;
}

function settingsForm(control, send) {
  const hop = html("input", { type: "number", value: control.hop, min: 0, step: "any", required: true });
  const confidence = html("input", { type: "number", value: control.min_confidence, min: 0, max: 1, step: "any", placeholder: "The model’s own" });
  const rules = html("ul", { class: "rules" }, control.alerts.map(ruleEditor));
  const read = () => ({
    hop: hop.valueAsNumber,
    min_confidence: confidence.value ? confidence.valueAsNumber : undefined,
    alerts: [...rules.children].map((rule) => rule.read()),
  });
  const before = read();
  function addRule() {
    rules.append(ruleEditor({ sensitivity: "normal" }));
    rules.lastChild.querySelector("input").focus();
  }
  function onsubmit(event) {
    event.preventDefault();
    const changes = Object.entries(read()).filter(([key, value]) => value !== undefined && JSON.stringify(value) !== JSON.stringify(before[key]));
    send("set", Object.fromEntries(changes));
  }
  return html(
    "form",
    { class: "settings", onsubmit },
    html("div", { class: "pair" }, field("Seconds between captions", hop), field("Least confidence, 0 to 1", confidence)),
    html("h3", {}, "Alert rules"),
    rules,
    html("button", { type: "button", onclick: addRule }, "Add a rule"),
    html(
      "div",
      { class: "actions" },
      html("button", { class: "primary" }, "Apply"),
      control.changed.length > 0 && html("button", { type: "button", onclick: () => send("reset") }, "Back to its config"),
    ),
  );
}

export class ControlPanel {
  constructor(element, name) {
    this.name = name;
    this.body = html("div");
    this.pausing = html("div", { class: "spread" });
    this.details = html("details", { ontoggle: () => this.listSounds() });
    this.outcome = html("div", { role: "status", tabindex: -1 });
    this.names = html("datalist", { id: "sound-names" });
    fill(element, html("h2", {}, "Control"), this.outcome, this.body, this.names);
    element.hidden = site.role !== "operator";
  }

  /** A report that has not changed must not undo a newer reply. */
  show(node) {
    const reported = JSON.stringify([node.state, node.health?.control]);
    if (reported === this.reported || site.role !== "operator") return;
    this.reported = reported;
    if (node.state === "offline" || node.replayed) return this.explain("A node takes commands only while it is online.");
    if (!node.health?.control) return this.explain("This node takes no commands. To allow them, set enabled = true under [control] in its config.");
    this.draw(node.health.control);
  }

  explain(text) {
    this.drawn = null;
    fill(this.body, html("p", { class: "muted" }, text));
  }

  /** The form stays until the settings themselves change, so that nothing typed is lost. */
  draw(control) {
    if (!this.drawn) fill(this.body, this.pausing, this.details);
    const { paused, hop, min_confidence, alerts, changed } = control;
    const settings = JSON.stringify([hop, min_confidence ?? null, alerts, changed]);
    if (paused !== this.drawn?.paused) {
      const [action, label, meaning] = paused
        ? ["resume", "Resume", "It is paused, and hears nothing."]
        : ["pause", "Pause", "A pause closes its microphones until you resume."];
      fill(this.pausing, html("p", {}, meaning), html("button", { onclick: () => this.send(action) }, label));
    }
    if (settings !== this.drawn?.settings) {
      fill(this.details, html("summary", {}, "Settings and alert rules"), settingsForm(control, (...command) => this.send(...command)));
    }
    this.drawn = { paused, settings };
  }

  async listSounds() {
    const names = [...GROUPS, ...(await get("sounds")).items.map((sound) => sound.label)];
    fill(this.names, names.map((value) => html("option", { value })));
  }

  async send(action, settings) {
    const say = (tone, text) => fill(this.outcome, notice(tone, text));
    this.outcome.focus();
    if (settings && !Object.keys(settings).length) return say("plain", "Nothing has changed. An empty confidence leaves it as it is.");
    say("plain", "Waiting for the node…");
    this.body.inert = true;
    try {
      const reply = await post(`nodes/${encodeURIComponent(this.name)}/command`, { action, settings });
      say(reply.detail ? "warn" : "good", `Done. ${reply.detail ?? ""}`);
      this.draw(reply.control);
    } catch (error) {
      say("bad", error.message);
    }
    this.body.inert = false;
  }
}
