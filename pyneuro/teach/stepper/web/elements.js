// Making elements. Text always goes in as text, so nothing in a trace can become markup.

const byId = (id) => document.getElementById(id);

/** The size of 1 rem in pixels. */
const rem = () => parseFloat(getComputedStyle(document.documentElement).fontSize);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function svgElement(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function caption(title, detail) {
  const made = element("figcaption", "", element("b", "", title), element("small", "", detail));
  made.title = `${title}\n${detail}`;
  return made;
}

function button(label, isCurrent, onClick) {
  const made = element("button", "", label);
  made.setAttribute("aria-current", isCurrent);
  made.addEventListener("click", onClick);
  return made;
}

/** Scroll a box, and only that box, so that one of its elements is in the middle if it was out. */
function reveal(box, target) {
  if (!target) return;
  const outer = box.getBoundingClientRect();
  const inner = target.getBoundingClientRect();
  const margin = Math.min(inner.height, rem() * 1.3);
  if (inner.top < outer.top + margin || inner.bottom > outer.bottom - margin) {
    box.scrollTop += (inner.top + inner.bottom - outer.top - outer.bottom) / 2;
  }
  if (inner.left < outer.left || inner.right > outer.right) {
    box.scrollLeft += (inner.left + inner.right - outer.left - outer.right) / 2;
  }
}

function showTooltip(event, text) {
  const tooltip = byId("tooltip");
  (event.target.closest("dialog") ?? document.body).append(tooltip); // a dialog covers all else
  tooltip.textContent = text;
  tooltip.hidden = false;
  const left = Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 4);
  tooltip.style.left = `${Math.max(0, left)}px`;
  tooltip.style.top = `${Math.max(0, event.clientY - tooltip.offsetHeight - 10)}px`;
}

function hideTooltip() {
  byId("tooltip").hidden = true;
}
