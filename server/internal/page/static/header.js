// Says how the server and its ensemble are doing: in the header, and in the tab's title and icon.

import { $, notice, update } from "./dom.js";

let subject = "", summary = "connecting", troubled = false;

function showTitle() {
  document.title = `${troubled ? "⚠ " : ""}${[subject, summary, "ZabKeeper"].filter(Boolean).join(" · ")}`;
}

// showSubject names what the page shows, at the start of the title.
export function showSubject(text) {
  subject = text;
  showTitle();
}

function showPill(element, { text, tone }) {
  element.className = `pill ${tone}`;
  notice(element, text);
}

// showHeader takes the state of this server, and that of its ensemble if that is known. Each has a text and a tone.
export function showHeader({ server, version, state, ensemble = { text: "", tone: "good" }, alerts }) {
  update($("server"), [server, version].filter(Boolean).join(" · "));
  showPill($("state"), state);
  showPill($("health"), ensemble);
  notice($("alert"), alerts.join("\n"));
  troubled = alerts.length > 0;
  summary = [ensemble.tone !== "good" && ensemble.text, state.text, server ?? location.host].filter(Boolean).join(" · ");
  showTitle();
  $("logo").hidden = troubled;
  $("alarm").hidden = !troubled;
  const { src } = $(troubled ? "alarm" : "logo");
  if ($("icon").href !== src) $("icon").href = src;
}
