// Every page works without this.

// A session's pages are under /s/KEY. Unlike a cookie, this storage belongs to one port, so it can
// hold the key, and lead a bookmark or a link without one to the session.
const base = location.pathname.match(/^\/s\/\w+(?=\/)/)?.[0];
const { wanted, signedIn } = document.documentElement.dataset;
if (base && signedIn) localStorage.session = base;
else if (wanted && localStorage.session === base) delete localStorage.session;
else if (wanted && localStorage.session) location.replace(localStorage.session + wanted);

// Pages are written in UTC. This puts their times into the viewer's zone.
const MOMENT = /(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)(?: UTC|\.\d+Z)/g;
const wallClock = time => new Date(time - time.getTimezoneOffset() * 60000).toISOString().slice(0, 19);
const zone = time =>
  new Intl.DateTimeFormat("en", { timeZoneName: "short" }).formatToParts(time).at(-1).value;
const local = text => text.replace(MOMENT, (_, day, clock) => {
  const time = new Date(`${day}T${clock}Z`);
  return `${wallClock(time).replace("T", " ")} ${zone(time)}`;
});

addEventListener("DOMContentLoaded", () => {
  const all = selector => document.querySelectorAll(selector);
  for (const it of all("time, svg title, #notice span")) it.textContent = local(it.textContent);
  for (const it of all("time[title]")) it.title = local(it.title);
  // The page before a refusal still holds what was typed.
  for (const it of all("#back")) {
    it.hidden = history.length < 2;
    it.onclick = () => history.back();
  }
  for (const it of all(".zone")) it.textContent = zone(new Date());
  for (const tick of all(".ticks time")) {
    const time = new Date(tick.dateTime);
    tick.textContent = tick.textContent.includes(":")
      ? wallClock(time).slice(11, 16)
      : time.toLocaleDateString("en-GB", { day: "numeric", month: "short" });
  }
  for (const field of all("[type=datetime-local]")) {
    if (field.defaultValue) field.value = wallClock(new Date(`${field.defaultValue}Z`));
    field.form.addEventListener("formdata", ({ formData }) => {
      if (field.value) formData.set(field.name, new Date(field.value).toISOString());
    });
  }
});
