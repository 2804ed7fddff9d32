// A panel's picture. Python draws it; this shows it, and reports picks, drags and arrow keys.

const STEPS = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity };
const RISES = { ArrowUp: 1, ArrowDown: -1 };

const isJupyters = ({ key, shiftKey, ctrlKey, metaKey, altKey }) =>
  ctrlKey || metaKey || altKey || key === "Escape" || (shiftKey && key === "Enter");

/** Keep other keys in the panel. JupyterLab would take Down from a menu, and cut the cell on X. */
globalThis.qlabKeepKeys ??= (event) => {
  if (event.target.matches?.(".qlab-panel :not([role=img])")) {
    event.target.toggleAttribute("data-lm-suppress-shortcuts", !isJupyters(event));
  }
};
addEventListener("keydown", globalThis.qlabKeepKeys, true); // once, however many panels there are

/** A slider's own End key goes to the maximum that it was first drawn with, and a stepper's changes. */
globalThis.qlabEndKey ??= (event) => {
  if (event.key === "End" && event.target.matches?.(".qlab-panel .noUi-handle")) {
    event.target.closest(".noUi-target").noUiSlider.set(Number(event.target.ariaValueMax));
    event.preventDefault();
    event.stopPropagation();
  }
};
addEventListener("keydown", globalThis.qlabEndKey, true);

/** Show new SVG, replacing only the lines that changed: laying out text is most of a repaint. */
function patch(frame, before, after) {
  const svg = frame.firstElementChild;
  if (!svg || before[0] !== after[0]) {
    frame.innerHTML = after.join("");
    return;
  }
  const spare = new Map(before.slice(1, -1).map((line, i) => [line, svg.children[i]]));
  const lines = after.slice(1, -1);
  const kept = lines.map((line) => {
    const node = spare.get(line);
    spare.delete(line);
    return node;
  });
  const fresh = svg.cloneNode();
  fresh.innerHTML = lines.filter((_, i) => !kept[i]).join("");
  const keep = new Set(kept);
  for (const node of [...svg.children]) if (!keep.has(node)) node.remove();
  let next = svg.firstChild;
  for (const old of kept) {
    const node = old ?? fresh.firstChild;
    if (node === next) next = next.nextSibling;
    else svg.insertBefore(node, next);
  }
}

/** The nearest target above (rise 1) or below (rise -1). */
function neighbour(targets, from, rise) {
  const here = from.getBoundingClientRect();
  const distance = (target) => {
    const box = target.getBoundingClientRect();
    const ahead = rise * (here.top - box.top);
    return ahead > 1 ? ahead + Math.abs(box.left - here.left) : Infinity;
  };
  return targets.reduce((best, target) => (distance(target) < distance(best) ? target : best), from);
}

function render({ model, el }) {
  el.classList.add("qlab-picture");
  el.innerHTML = '<div class="qlab-error" role="alert"></div><div class="qlab-frame"></div>';
  const [error, frame] = el.children;
  const targets = () => [...frame.querySelectorAll("[data-pick]")];
  let lines = [];
  let cursor = null; // the key of the target that the keyboard is on
  let drag = null; // the drag in progress
  let unsent = null; // its newest position, held back until Python has answered the last
  let waiting = false;

  const current = () => frame.querySelector(`[data-pick="${CSS.escape(cursor)}"]`);

  function moveCursor(key) {
    frame.querySelector(".cursor")?.classList.remove("cursor");
    cursor = key;
    current()?.classList.add("cursor");
    frame.ariaLabel = `${cursor ?? ""} ${model.get("state").summary}`.trim();
  }

  function paint() {
    const state = model.get("state");
    const after = state.svg.split("\n").filter(Boolean);
    error.textContent = state.error;
    patch(frame, lines, after);
    lines = after;
    // The frame holds the focus, not a shape, so a repaint cannot lose it.
    const live = frame.querySelector("[data-pick]");
    frame.tabIndex = live ? 0 : -1;
    frame.role = live ? "application" : "img";
    moveCursor(cursor);
  }

  function flush() {
    if (waiting || !unsent) return;
    model.send(unsent);
    [waiting, unsent] = [true, null];
  }

  frame.onpointerdown = (event) => {
    const key = event.target.dataset.pick;
    if (key === undefined || event.button !== 0) return;
    moveCursor(key);
    model.send({ event: "pick", key });
    if ("drag" in event.target.dataset) {
      drag = { key, box: event.target.getBoundingClientRect(), start: event.clientY };
      frame.setPointerCapture(event.pointerId);
    }
  };
  frame.onpointermove = (event) => {
    if (!drag || Math.abs(event.clientY - drag.start) < 3) return; // a shaky click is not a drag
    drag.start = Infinity;
    const level = 1 - (2 * (event.clientY - drag.box.top)) / drag.box.height;
    unsent = { event: "drag", key: drag.key, level: Math.max(-1, Math.min(1, level)) };
    flush();
  };
  frame.onlostpointercapture = () => (drag = null);

  frame.onkeydown = (event) => {
    const all = targets();
    const here = current() ?? all[0];
    const [step, rise] = [STEPS[event.key], RISES[event.key]];
    if (!here || isJupyters(event)) return;
    if (event.key === "Enter" || event.key === " ") {
      moveCursor(here.dataset.pick);
      model.send({ event: "pick", key: cursor });
    } else if (rise && "drag" in here.dataset) {
      moveCursor(here.dataset.pick);
      model.send({ event: "nudge", key: cursor, steps: rise * (event.shiftKey ? 10 : 1) });
    } else if (step || rise) {
      const index = Math.max(0, Math.min(all.length - 1, all.indexOf(current()) + step));
      moveCursor((rise ? neighbour(all, here, rise) : all[index]).dataset.pick);
      if (model.get("arrows_pick")) model.send({ event: "pick", key: cursor });
    } else return;
    event.preventDefault();
    event.stopPropagation();
  };

  model.on("change:state", paint);
  model.on("msg:custom", () => {
    waiting = false;
    flush();
  });
  paint();
}

export default { render };
