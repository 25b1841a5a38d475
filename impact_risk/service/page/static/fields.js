// The controls that questions are made of. Each has an `element`, and `read()` gives undefined for "don't know".

import { html, newId } from "./dom.js";

const UNKNOWN = "Don't know";
const LONGEST_ROW_OF_OPTIONS = 8;

/** What was typed is not an answer. */
export class Mistake extends Error {}

export const rounded = (number) =>
  String(Math.abs(number) >= 1000 ? Math.round(number) : +number.toPrecision(4));

/** A control under its question and help. */
export function asked(text, help, control, required = false) {
  const helpId = help && newId();
  const legend = html("legend", {}, text, required && html("span", { class: "help" }, " (required)"));
  const hint = help && html("p", { id: helpId, class: "help" }, help);
  return html("fieldset", { "aria-describedby": helpId }, legend, hint, control.element);
}

export function chooser(name, options, required = false, asMenu = options.length > LONGEST_ROW_OF_OPTIONS) {
  const all = required && !asMenu ? options : [...options, { label: required ? "Choose…" : UNKNOWN }];
  const group = newId();
  const controls = all.map(({ label }) =>
    asMenu ? new Option(label) : html("input", { type: "radio", name: group }),
  );
  const on = asMenu ? "selected" : "checked";
  const labelled = (radio, at) =>
    html("label", { class: at === options.length && "unknown" }, radio, all[at].label);
  const chosen = () => options[controls.findIndex((control) => control[on])];
  const field = {
    element: asMenu
      ? html("select", { "aria-label": name }, ...controls)
      : html("div", { class: "options" }, ...controls.map(labelled)),
    read: () => chosen()?.value,
    describe: () => chosen().label,
    write: (value) => controls.forEach((control, at) => (control[on] = all[at].value === value)),
  };
  field.write(undefined);
  return field;
}

/** A comma may be a decimal point, or may group thousands. Where it could be either, nothing is guessed. */
function parseNumber(text, isMoney) {
  let plain = text.normalize("NFKC").trim().replace("−", "-");
  if (isMoney) plain = plain.replace(/^\$\s*/, "");
  if (/^-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$/.test(plain)) {
    if (!isMoney) throw new Mistake("Write this without the comma, and with a point for any decimals.");
    plain = plain.replaceAll(",", "");
  }
  if (isMoney && !/^\d{1,12}(\.\d{0,2})?$/.test(plain)) throw new Mistake("Enter an amount, such as 52000.");
  if (!/^-?(\d{1,30}[.,]?\d*|[.,]\d+)(e-?\d{1,2})?$/.test(plain))
    throw new Mistake("Enter a number, using digits only.");
  return Number(plain.replace(",", "."));
}

/** A number in one of several units. `read()` and `write()` are in the model's unit, and `sent()` in the person's. */
export function amount({ label, entries, required, accepted, isMoney = false }) {
  let entry = entries[0];
  let inputs = [];
  // A converted value is shown rounded and sent whole, so that switching units cannot move the risk.
  let unrounded;

  const boxes = html("span", { class: "boxes" });
  const units = html(
    "select",
    { "aria-label": `${label}: unit` },
    ...entries.map((each) => new Option(each.label)),
  );
  const unknown = html("input", { type: "checkbox", checked: true, "aria-label": `${UNKNOWN}: ${label}` });
  const isBlank = () => inputs.every((input) => !input.value.trim());

  function layOut(texts) {
    // A phone's number pad has no minus sign.
    const inputmode = accepted?.low >= 0 ? "decimal" : "text";
    inputs = entry.boxes.map((box) =>
      html("input", {
        type: "text",
        inputmode,
        "aria-label": `${label} ${box.label}`.trim(),
        "aria-required": required && "true",
      }),
    );
    inputs.forEach((input, at) => (input.value = texts[at] ?? ""));
    const named = inputs.length > 1 || entries.length === 1;
    boxes.replaceChildren(
      ...inputs.map((input, at) => html("label", {}, input, named && entry.boxes[at].label)),
    );
    units.selectedIndex = entries.indexOf(entry);
    unknown.checked = isBlank();
  }

  function typed() {
    if (isBlank()) return undefined;
    const numbers = inputs.map((input) => (input.value.trim() ? parseNumber(input.value, isMoney) : 0));
    if (numbers.length > 1 && Math.min(...numbers) < 0) throw new Mistake("Enter numbers of 0 or more.");
    if (numbers.length > 1 && unrounded === undefined) {
      // 5.10 ft is meant as 5 ft 10 in, and 20 years 240 months as one or the other.
      const [larger, smaller] = entry.boxes;
      if (numbers[0] % 1 || (numbers[0] && numbers[1] >= larger.multiplier)) {
        throw new Mistake(`Enter whole ${larger.label}, and what is left over as ${smaller.label}.`);
      }
    }
    return unrounded ?? numbers.reduce((sum, number, at) => sum + number * entry.boxes[at].multiplier, 0);
  }

  function read() {
    const value = typed();
    return value === undefined ? undefined : value * entry.factor + entry.offset;
  }

  function write(value) {
    unrounded = value === undefined ? undefined : +((value - entry.offset) / entry.factor).toPrecision(14);
    if (value === undefined) return layOut([]);
    if (entry.boxes.length === 1) return layOut([rounded(unrounded)]);
    const [shown, size] = [+rounded(unrounded), entry.boxes[0].multiplier];
    return layOut([Math.floor(shown / size), rounded(shown % size)]);
  }

  boxes.addEventListener("input", () => {
    unrounded = undefined;
    unknown.checked = isBlank();
  });
  unknown.addEventListener("input", () => (unknown.checked ? write(undefined) : inputs[0].focus()));
  // This menu says what the typed number is in, so it converts nothing.
  units.addEventListener("input", () => {
    const [before, texts] = [entry, inputs.map((input) => input.value)];
    entry = entries[units.selectedIndex];
    unrounded = undefined;
    // Dropping the inches of a height would leave another, plausible, height.
    layOut(before.boxes.length > entry.boxes.length && texts[1] ? [] : texts);
  });
  layOut([]);

  const optOut = !required && html("label", { class: "unknown" }, unknown, UNKNOWN);
  return {
    element: html("div", { class: "amount" }, boxes, entries.length > 1 && units, optOut),
    read,
    write,
    unit: () => entry.unit,
    sent: () => (entry.unit ? { value: typed(), unit: entry.unit } : typed()),
    describe: () =>
      inputs.map((input, at) => `${input.value.trim() || 0} ${entry.boxes[at].label}`.trim()).join(" "),
    useSystem(system) {
      const wanted = entries.find((each) => each.default_in.includes(system));
      if (wanted === entry) return;
      try {
        const value = read();
        entry = wanted;
        write(value);
      } catch (error) {
        // What is not a number stays as typed, in its own unit.
        if (!(error instanceof Mistake)) throw error;
      }
    },
  };
}
