// One action on one machine or on many, with each machine's outcome.

import { confirmThen, errorOfAction } from "./confirm.js";
import { el, fill, withCode } from "./dom.js";
import { plural } from "./format.js";

export const nameOrCount = (machines) => (machines.length === 1 ? machines[0].name : plural(machines.length, "machine"));

export const namesOf = (machines) => machines.map(({ name }, i) => [i > 0 && ", ", el("span.word", name)]);

/** Says which of the chosen machines an action does not apply to. */
export function leftOut(chosen, machines, why) {
  const included = new Set(machines);
  const others = chosen.filter((machine) => !included.has(machine));
  return others.length > 0 && el("p.soft.scroll", `Left out, ${why}: `, namesOf(others));
}

/**
 * As confirmThen, but act is called with each machine in turn, and with whether it is one of several. Once the dialog is
 * closed, no more are begun; nor are they after a failure, if stopAtFailure is set.
 */
export function confirmEach(machines, { body, act, stopAtFailure, ...question }) {
  if (machines.length === 1) return confirmThen({ ...question, body, act: () => act(machines[0], false) });
  const outcomes = machines.map(() => el("span.soft"));
  const total = el("p", { role: "status" });
  confirmThen({
    ...question,
    body: [body, el("ul.plan", machines.map(({ name }, i) => el("li", el("b", name), outcomes[i]))), total],
    onClosing: "Closing this leaves out the machines that have not begun.",
    async act(stillOpen) {
      let [done, failed] = [0, 0];
      for (const [i, machine] of machines.entries()) {
        if (!stillOpen() || (failed && stopAtFailure)) break;
        fill(outcomes[i], "working…");
        outcomes[i].scrollIntoView({ block: "nearest" });
        try {
          fill(outcomes[i], withCode(await act(machine, true)));
          done++;
        } catch (error) {
          fill(outcomes[i], el("span.error", withCode(errorOfAction(error))));
          failed++;
        }
      }
      const left = machines.length - done - failed;
      const summary = `${question.verb}: ${done} done${failed ? `, ${failed} failed` : ""}${left ? `, ${left} not begun` : ""}.`;
      fill(total, el("b", summary));
      total.scrollIntoView({ block: "nearest" });
      return failed && stillOpen() ? undefined : summary;
    },
  });
}
