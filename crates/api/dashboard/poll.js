// Keeps a page current.

import { el, fill } from "./dom.js";

export const BUSY_MILLISECONDS = 700;
const IDLE_MILLISECONDS = 4000;

export function showTrouble(error) {
  const banner = document.getElementById("trouble");
  if (banner.textContent !== (error?.message ?? "")) fill(banner, error && el("p", error.message));
}

/**
 * Calls `refresh` until `signal` ends the page, never twice at once, and not while the tab is hidden.
 * It may return the pause that it wants. The function that `poll` returns cuts a pause short.
 */
export function poll(signal, refresh) {
  let wake;
  const wakeUp = () => wake();
  document.addEventListener("visibilitychange", wakeUp, { signal });
  (async () => {
    while (!signal.aborted) {
      const woken = new Promise((resolve) => {
        wake = resolve;
      });
      let pause;
      let trouble;
      try {
        pause = await refresh();
      } catch (error) {
        trouble = error;
      }
      if (signal.aborted) return;
      showTrouble(trouble);
      const timer = document.hidden ? null : setTimeout(wake, pause ?? IDLE_MILLISECONDS);
      await woken;
      clearTimeout(timer);
    }
  })();
  return wakeUp;
}
