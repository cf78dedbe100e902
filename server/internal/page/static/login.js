// The form for logging in, and the line that says who is logged in.

import { $, el, notice, update } from "./dom.js";
import { Reader, forget, logIn, onNewIdentity, onWipe, users } from "./identity.js";
import { name } from "./text.js";

const standing = new Reader("standing", (failure) => notice($("standing"), failure.message));

function showForm(shown) {
  $("login").hidden = !shown;
  $("to-login").ariaExpanded = shown;
  $("login").reset();
  if (shown) $("user").focus();
}

onWipe(() => {
  $("login").reset();
  $("identity").hidden = !users().length;
  update($("users"), ...users().map((user) => el("span", "pill", name(user))));
  notice($("standing"), "");
});

// A server takes any password, and only makes another identity of a wrong one. So the page says what the login is worth.
onNewIdentity(() => users().length && standing.read({}, ({ administrator }) =>
  notice($("standing"), administrator ? "An administrator" : "No administrator. A wrong password is not refused, but grants nothing.")));

$("to-login").onclick = () => showForm($("login").hidden);
for (const button of document.querySelectorAll(".to-login")) button.onclick = () => showForm(true);
$("login").onkeydown = ({ key }) => {
  if (key !== "Escape") return;
  showForm(false);
  $("to-login").focus();
};
$("login").onsubmit = (event) => {
  event.preventDefault();
  logIn($("user").value, $("password").value);
  showForm(false);
  $("to-login").focus();
};
$("forget").onclick = () => {
  forget();
  $("to-login").focus();
};
