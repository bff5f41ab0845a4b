// Says when a running script waits for approval. Its request tells nothing until it ends, so the approvals are polled.

import { allItems } from "./api.js";
import { fill, html } from "./dom.js";
import { code, notice } from "./widgets.js";

const POLL_MS = 1000;

/** The link opens a new tab, since leaving the page would stop the script. */
function waitingNotice(lead, href, { id }) {
  return notice(
    lead,
    id === null ? " Decide on " : " Someone else with the role manage decides on ",
    html("a", { href, target: "_blank" }, "the Approvals page"),
    ", which opens in a new tab. Leaving this page stops the script.",
  );
}

/** Call this before the script starts, and `end` when it has ended. The returned `node` has the notice, if any. */
export async function watchApprovals({ inScope, identity, link, mayManage }, user, stop) {
  const isOwn = (it) => it.key_id === identity.id && it.user === (identity.user || user || null);
  /** The pending approvals of this caller's scripts, or nothing if they cannot be read. */
  const readPending = async () => {
    if (!mayManage || identity.tools) return undefined;
    const request = (path, options) => inScope(path, { ...options, stop });
    const approvals = await allItems(request, "approvals").catch(() => undefined);
    return approvals?.filter((it) => it.in_script && it.status === "pending" && isOwn(it));
  };
  // An approval outlasts its script and is reused for the same call, so only a new one shows that this script waits.
  const earlier = await readPending();
  const isNew = ({ id }) => earlier?.every((it) => it.id !== id);
  const noticeFor = (pending) => {
    if (pending?.length === 0) return undefined;
    const asked = pending?.filter(isNew) ?? [];
    const names = [...new Set(asked.map(({ tool }) => tool))].join(", ");
    const lead = names
      ? ["The script waits for approval to call ", code(names), "."]
      : "The script is still running, and may be waiting for approval.";
    const approval = asked.length === 1 && asked[0].id;
    return waitingNotice(lead, link({ view: "approvals", approval }), identity);
  };

  const node = html("div", { class: "status" });
  let hasEnded = false;
  let shown;
  const poll = async () => {
    if (hasEnded) return;
    const pending = await readPending();
    // Drawing again would take the focus from the link.
    const state = String(pending?.map(({ id }) => id));
    if (state !== shown) fill(node, noticeFor(pending));
    shown = state;
    setTimeout(poll, POLL_MS);
  };
  setTimeout(poll, POLL_MS);
  const end = () => {
    hasEnded = true;
  };
  return { node, end };
}
