// The tree browser. It reads when it is asked to, and never polls.

import { $, ask, bytes, el, link, notice, plural, sentence, whole } from "./dom.js";
import { asHex, asText, isText, name } from "./text.js";

const timeoutMs = 30_000;
const dataPage = 16 << 10;
const aclPage = 50;
const maxCrumbs = 40;
const permissions = ["read", "write", "create", "delete", "admin"];

let credentials = []; // They are stored nowhere else, and are gone when the page is closed.
let path = "/";
let data = new Uint8Array();

const hashOf = (path) => `#${path.toWellFormed().split("/").map(encodeURIComponent).join("/")}`;

function pathOf(hash) {
  try {
    return decodeURIComponent(hash.slice(1));
  } catch {
    return hash.slice(1); // The user typed a path with a literal %.
  }
}

// reader returns a function that queries a route. Only the answer to its latest call is shown.
function reader(route, failed) {
  let latest;
  return async (query, show) => {
    const mine = (latest = ask(`page/${route}`, timeoutMs, { path, credentials, ...query }));
    try {
      const answer = await mine;
      if (mine === latest) show(answer);
    } catch (error) {
      if (mine === latest) failed(error.status ? sentence(error.message) : "The server does not answer.");
    }
  };
}

const readZnode = reader("znode", (why) => {
  // Clear the view, so that nothing that an earlier identity could read stays in the page.
  showZnode({ data: null, acl: [], stat: {} });
  $("znode").hidden = true;
  notice($("refusal"), why);
});
const readChildren = reader("children", (why) => showChildren([], why));

// pager sets up the Previous and Next buttons. At the end of the range a button only looks disabled,
// because disabling it would drop the keyboard's focus.
function pager(bar, label, previous, next) {
  const [back, text, forward] = bar.children;
  bar.hidden = !previous && !next;
  text.textContent = label;
  Object.assign(back, { onclick: previous || null, ariaDisabled: !previous });
  Object.assign(forward, { onclick: next || null, ariaDisabled: !next });
}

function paged(bar, total, size, show, from = 0) {
  const to = Math.min(from + size, total);
  const turn = (start) => start >= 0 && start < total && (() => paged(bar, total, size, show, start));
  show(from, to);
  pager(bar, `${whole(from + 1)} to ${whole(to)} of ${whole(total)}`, turn(from - size), turn(from + size));
}

function showCrumbs() {
  const names = path.split("/").slice(1).filter((name) => name);
  const first = Math.max(names.length - maxCrumbs, 0);
  const crumbs = names.slice(first).flatMap((each, i) =>
    [el("span", "dim", "/"), link(hashOf(`/${names.slice(0, first + i + 1).join("/")}`), name(each))]);
  $("crumbs").replaceChildren(link("#/", "root"), first ? el("span", "dim", "/ …") : "", ...crumbs);
}

function showChildren(children, note) {
  $("children").replaceChildren(...children.map((child) => {
    const facts = [
      child.locked && "no access",
      child.ephemeral && "ephemeral",
      child.dataLength && bytes(child.dataLength),
      child.numChildren && plural(child.numChildren, "child", "children"),
    ];
    const target = hashOf(`${path === "/" ? "" : path}/${child.name}`);
    return el("li", "", link(target, name(child.name), el("span", "dim", facts.filter(Boolean).join(" · "))));
  }));
  $("children").scrollTop = 0;
  notice($("children-note"), note);
  if (note) pager($("children-pager"), "");
}

// list shows one page of children. cursors holds the last name of each earlier page.
function list(cursors = []) {
  const prefix = $("prefix").value;
  readChildren({ prefix, after: cursors.at(-1), descending: $("descending").checked }, ({ children, more }) => {
    showChildren(children, children.length ? "" : prefix ? "No name begins with that." : "None.");
    pager($("children-pager"), `Page ${whole(cursors.length + 1)}`,
      cursors.length && (() => list(cursors.slice(0, -1))),
      more && (() => list([...cursors, children.at(-1).name])));
  });
}

function showData() {
  const view = $("data");
  view.hidden = $("data-tools").hidden = !data.length;
  paged($("data-pager"), data.length, dataPage, (from, to) => {
    view.replaceChildren(($("hex").checked ? asHex : asText)(data, from, to));
    view.scrollTop = 0;
  });
}

function statRow([field, value]) {
  const shown = field.endsWith("time") && value ? new Date(value).toJSON() : null;
  return el("div", "", el("dt", "", field), el("dd", "", shown ?? value));
}

function aclRow({ scheme, id, perms }) {
  const granted = permissions.filter((_, bit) => perms & (1 << bit)).join(", ");
  return el("tr", "", el("td", "", name(scheme)), el("td", "mono", name(id)), el("td", "", granted || "none"));
}

function showZnode(znode) {
  const binary = atob(znode.data ?? "");
  data = new Uint8Array(binary.length).map((_, i) => binary.charCodeAt(i));
  URL.revokeObjectURL($("download").href);
  $("download").href = URL.createObjectURL(new Blob([data], { type: "application/octet-stream" }));
  $("hex").checked = !isText(data);
  $("size").textContent = !znode.readable ? "no access" : znode.data === null ? "null" : plural(data.length, "byte");
  showData();
  $("count").textContent = whole(znode.stat.numChildren);
  $("stat").replaceChildren(...Object.entries(znode.stat).map(statRow));
  paged($("acl-pager"), znode.acl.length, aclPage, (from, to) => $("acl").replaceChildren(...znode.acl.slice(from, to).map(aclRow)));
  notice($("refusal"), "");
  Object.assign($("znode"), { hidden: false, ariaBusy: false });
}

function read() {
  $("znode").ariaBusy = true;
  readZnode({}, showZnode);
  list();
}

export function openTree(hash) {
  path = pathOf(hash);
  $("to-tree").href = hash;
  $("path").value = path;
  $("prefix").value = "";
  if (document.activeElement.closest("#children, #crumbs")) $("crumbs").focus(); // The focused link is about to be removed.
  showCrumbs();
  read();
}

function readAs(given) {
  credentials = given;
  $("identity").hidden = !given.length;
  $("users").replaceChildren(...given.map((credential) => el("span", "pill", name(credential.split(":")[0]))));
  read();
}

$("go").onsubmit = (event) => {
  event.preventDefault();
  const typed = $("path").value.replace(/^\/?/, "/").replace(/(?<=.)\/$/, "");
  if (typed === path) read();
  else location.hash = hashOf(typed);
};
$("login").onsubmit = (event) => {
  event.preventDefault();
  const user = `${$("user").value}:`;
  readAs([...credentials.filter((credential) => !credential.startsWith(user)), user + $("password").value]);
  event.target.reset();
};
$("forget").onclick = () => {
  readAs([]);
  $("user").focus();
};
$("prefix").oninput = $("descending").onchange = () => list();
$("hex").onchange = showData;
