// The figures and tables of the overview.

import { $, bytes, duration, el, millis, notice, plural, rounded, update, whole } from "./dom.js";

const tones = { leader: "lead", follower: "good", observer: "good", syncing: "warn", unknown: "dim" };

const cell = (...children) => el("td", "", ...children);
const number = (...children) => el("td", "number", ...children);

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

function memberRow(member, self) {
  const remark = [member.id === self && "this one", member.learner_type === "observer" && member.role !== "observer" && "no vote"];
  return el("tr", "",
    cell(el("b", "", member.id), " ", el("span", "dim", remark.filter(Boolean).join(", "))),
    cell(el("span", `pill ${tones[member.role] ?? "bad"}`, member.role === "absent" ? "not connected" : member.role)),
    number(member.lag === null ? "–" : plural(member.lag, "txn")),
    el("td", "number mono", member.zxid ?? "–"),
    el("td", "mono", member.client_address || "–"),
    el("td", "mono", member.server_addresses.join(" ")));
}

export function showMembers({ members, role }, { id, fragile, elections }) {
  update($("members"), ...members.map((member) => memberRow(member, id)));
  notice($("margin"), fragile ? "One more failure can end the quorum" : "");
  notice($("elections"), elections);
  const leader = members.find((member) => member.role === "leader");
  const where = leader ? `Open the page of server ${leader.id} for those.` : "“zabkeeper status” asks each member.";
  notice($("members-note"), role === "leader" ? "" : `Only a leader knows every member's role and lag. ${where}`);
}

function sessionRow(session, most) {
  const rate = session.rate < 0 ? ["–"] :
    [rounded(session.rate), Object.assign(el("progress"), { max: most || 1, value: session.rate, ariaHidden: true })];
  return el("tr", "",
    el("td", "mono", session.id), el("td", "mono", session.client), number(...rate), number(whole(session.requests)),
    number(whole(session.outstanding)), number(millis(session.latencyMs)), el("td", "mono", session.lastOp),
    number(duration(session.connectedMs)));
}

export function showBusiest({ sessions, total }) {
  update($("busiest"), ...sessions.map((session) => sessionRow(session, sessions[0].rate)));
  $("busiest").closest(".scroll").hidden = !total;
  update($("busiest-note"), !total ? "None is connected to this server." :
    `${total > sessions.length ? `${sessions.length} of ` : ""}${whole(total)} connected to this server`);
}
