// The row of figures at the top of the overview.

import { $, el, update } from "./dom.js";
import { bytes, duration, whole } from "./format.js";

export function showFacts(status) {
  const facts = {
    "Up for": duration(status.uptimeMs),
    Znodes: whole(status.znodes),
    Ephemerals: whole(status.ephemerals),
    "Paths and data": bytes(status.dataBytes),
    "Disk free": status.freeBytes === undefined ? "–" : bytes(status.freeBytes),
    "Requests waiting": whole(status.outstanding),
    "Last zxid": status.zxid,
  };
  update($("facts"), ...Object.entries(facts).map(([term, value]) => el("div", "", el("dt", "", term), el("dd", "", value))));
}
