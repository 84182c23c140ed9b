// Runs before the first paint, so that a chosen theme does not flash. The server shows times in this zone.
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
document.cookie = `memoryhub_zone=${timeZone}; path=/; max-age=31536000; samesite=lax`;
document.documentElement.toggleAttribute("data-split", Boolean(localStorage.split));
