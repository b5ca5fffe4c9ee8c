// Every page works without this.

// A session's pages are under /s/KEY. Unlike a cookie, this storage belongs to one port, so it can
// hold the key, and lead a bookmark or a link without one to the session.
const base = location.pathname.match(/^\/s\/\w+(?=\/)/)?.[0];
const { wanted, signedIn } = document.documentElement.dataset;
if (base && signedIn) localStorage.session = base;
else if (wanted && localStorage.session === base) delete localStorage.session;
else if (wanted && localStorage.session) location.replace(localStorage.session + wanted);
