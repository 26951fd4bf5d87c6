"use strict";
// A page that answers for one day withdraws its answers after that day, also if it is left open.
function expire() {
  const warning = document.getElementById("expired");
  if (!warning || new Date() <= new Date(warning.dataset.day + "T23:59:59.999")) return;
  warning.hidden = false;
  for (const part of document.querySelectorAll("[data-instead]")) part.replaceWith(part.dataset.instead);
}
expire();
setInterval(expire, 10_000);
document.addEventListener("visibilitychange", expire);
