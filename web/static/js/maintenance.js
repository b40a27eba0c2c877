// Takes machines out of service, and back.

import { ApiError, call, machinePath } from "./api.js";
import { checkbox } from "./confirm.js";
import { byId, el } from "./dom.js";
import { forceLabel } from "./rollouts.js";
import { send, session } from "./session.js";
import { confirmEach, leftOut, nameOrCount } from "./several.js";

const pollInterval = 1000;

export const canStartMaintenance = ({ status }) => Boolean(status.diskBootAt && !status.maintenance && !status.chore && status.phase !== "retired");

export const canEndMaintenance = ({ status }) => Boolean(status.maintenance || status.chore?.kind === "maintenance");

/** Waits for a machine's drain, and throws if that has not put it in maintenance. */
async function drained(machine) {
  while (machine.status.chore?.kind === "maintenance") {
    await new Promise((resolve) => setTimeout(resolve, pollInterval));
    machine = await call(`machines/${encodeURIComponent(machine.name)}`, { token: session.token });
  }
  if (!machine.status.maintenance) throw new ApiError(409, machine.status.setback?.reason ?? "its maintenance was called off");
}

export function startMaintenance(chosen) {
  const machines = chosen.filter(canStartMaintenance);
  const request = () => ({ reason: byId("reason").value.trim(), force: byId("force").checked });
  confirmEach(machines, {
    title: `Start maintenance on ${nameOrCount(machines)}?`,
    body: [
      el("p", "A machine in maintenance is drained and kept out of service. Its alerts are quiet, and it may be switched off."),
      leftOut(chosen, machines, "as not installed, busy or in maintenance"),
      el("label.field", "Reason", el("input", { id: "reason", required: "", pattern: ".*\\S.*", maxlength: 200, autocomplete: "off" })),
      checkbox("force", forceLabel),
    ],
    verb: "Start maintenance",
    stopAtFailure: true,
    // Several go one at a time: the daemon asks that of all but workers, and a failed drain then stops the rest.
    async act({ name }, several) {
      const machine = await send("POST", machinePath(name, "maintenance"), request());
      return several ? drained(machine).then(() => "in maintenance") : `${name} is going into maintenance.`;
    },
  });
}

export function endMaintenance(chosen) {
  const machines = chosen.filter(canEndMaintenance);
  confirmEach(machines, {
    title: `End the maintenance of ${nameOrCount(machines)}?`,
    body: [el("p", "A machine then takes pods again, and its alerts count. If it is off, switch it on first."), leftOut(chosen, machines, "as not in maintenance")],
    verb: "End maintenance",
    act: ({ name }, several) => send("DELETE", machinePath(name, "maintenance")).then(() => (several ? "ended" : `The maintenance of ${name} has ended.`)),
  });
}
