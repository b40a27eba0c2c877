// Finds machines by any words of what is known about them.

import { flagsOf, hostnameOf, isStuck, labelOf, stateOf } from "./state.js";

const texts = new WeakMap();

function textOf(machine) {
  if (!texts.has(machine)) {
    const { address, message, diagnosis, hardware } = machine.status;
    const macs = machine.macs.flatMap((mac) => [mac, mac.replaceAll(":", "-"), mac.replaceAll(":", "")]);
    texts.set(machine, [
      machine.name, hostnameOf(machine), address, macs, machine.roles, machine.groups, machine.arch,
      labelOf(stateOf(machine)), flagsOf(machine), isStuck(machine) ? "stuck" : "", message, diagnosis?.cause, diagnosis?.reason,
      hardware?.vendor, hardware?.product, hardware?.serial,
    ].flat().join(" ").toLowerCase());
  }
  return texts.get(machine);
}

/** Returns the machines that match every word of the query. */
export function search(machines, query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  return machines.filter((machine) => words.every((word) => textOf(machine).includes(word)));
}
