// Shows a znode's data, Stat and ACL.

import { $, cell, el, pager } from "./dom.js";
import { plural, whole } from "./format.js";
import { place } from "./place.js";
import { asHex, asText, fileName, fromBase64, isText, name } from "./text.js";

const dataPage = 16 << 10;
const aclPage = 50;
const permissions = ["read", "write", "create", "delete", "admin"];

let data = new Uint8Array();

function paged(bar, total, size, show, from = 0) {
  const to = Math.min(from + size, total);
  const turn = (start) => start >= 0 && start < total && (() => paged(bar, total, size, show, start));
  show(from, to);
  pager(bar, `${whole(from + 1)} to ${whole(to)} of ${whole(total)}`, turn(from - size), turn(from + size));
}

function showData() {
  const view = $("data");
  view.hidden = $("data-tools").hidden = !data.length;
  paged($("data-pager"), data.length, dataPage, (from, to) => {
    view.replaceChildren(($("hex").checked ? asHex : asText)(data, from, to));
    view.scrollTop = 0;
  });
}

function offerDownload() {
  URL.revokeObjectURL($("download").href);
  for (const attribute of ["href", "download"]) $("download").removeAttribute(attribute);
  if (!data.length) return;
  $("download").href = URL.createObjectURL(new Blob([data], { type: "application/octet-stream" }));
  $("download").download = fileName(place.path, isText(data) ? "txt" : "bin");
}

function statRow([field, value]) {
  const shown = field.endsWith("time") && value ? new Date(value).toJSON() : null;
  return el("div", "", el("dt", "", field), el("dd", "", shown ?? value));
}

export const granted = (perms) => permissions.filter((_, bit) => perms & (1 << bit)).join(", ") || "none";

const aclRow = ({ scheme, id, perms }) => el("tr", "", cell(name(scheme)), el("td", "mono", name(id)), cell(granted(perms)));

export function showZnode(znode) {
  data = fromBase64(znode.data);
  offerDownload();
  $("hex").checked = !isText(data);
  $("size").textContent = !znode.readable ? "no access" : znode.data === null ? "null" : plural(data.length, "byte");
  showData();
  $("count").textContent = whole(znode.stat.numChildren ?? 0);
  $("stat").replaceChildren(...Object.entries(znode.stat).map(statRow));
  paged($("acl-pager"), znode.acl.length, aclPage, (from, to) => $("acl").replaceChildren(...znode.acl.slice(from, to).map(aclRow)));
  Object.assign($("znode"), { hidden: false, ariaBusy: false });
}

// clearZnode empties the view, and does not only hide it.
export function clearZnode() {
  showZnode({ data: null, acl: [], stat: {} });
  $("znode").hidden = true;
}

$("hex").onchange = showData;
