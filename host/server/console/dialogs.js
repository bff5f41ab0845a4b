// Modal dialogs.

import { html, uniqueId } from "./dom.js";
import { button, code, labelled, reporting, row } from "./widgets.js";

/** Opens a dialog, which goes when it is closed or when `parent` is refilled. */
export function openDialog(parent, title, content, attributes) {
  const heading = html("h2", { id: uniqueId() }, title);
  const dialog = html(
    "dialog",
    { "aria-labelledby": heading.id, onclose: () => dialog.remove(), ...attributes },
    html("div", { class: "card" }, heading, content),
  );
  parent.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Asks before `work` runs, and shows its failure. If there is a `phrase`, the person must type that first. */
export function askToConfirm({ title, warning, phrase, label, work }) {
  const typed = html("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false" });
  const submit = html("button", { class: "danger", disabled: Boolean(phrase) }, label);
  const cancel = button("Cancel", () => dialog.close());
  const output = html("div", { "aria-live": "polite" });
  const run = reporting(submit, output, async () => {
    // Work that has begun cannot be called off, and its failure must be seen.
    cancel.disabled = true;
    dialog.setAttribute("closedby", "none");
    try {
      await work();
      dialog.close();
    } finally {
      cancel.disabled = false;
      dialog.removeAttribute("closedby");
    }
  });
  const onsubmit = (event) => {
    event.preventDefault();
    run();
  };
  const oninput = () => submit.toggleAttribute("disabled", typed.value !== phrase);
  const form = html(
    "form",
    { onsubmit, oninput },
    warning,
    phrase && labelled(["Type ", code(phrase), " to confirm"], typed),
    output,
    row(cancel, submit),
  );
  const dialog = openDialog(document.getElementById("main"), title, form);
}
