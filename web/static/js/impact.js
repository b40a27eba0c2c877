// Lists what the cluster would lose with a machine.

import { el, withCode } from "./dom.js";
import { joined } from "./format.js";

const list = (title, items) => items?.length && [el("p", el("b", title)), el("ul.losses", items.map((text) => el("li", text)))];

export function describeImpact({ member, fencing, pods, volumes, otherDisks, unknown }) {
  return [
    member && el("p", "It is first drained, and leaves the cluster."),
    fencing && el("p", "Its agent is not connected. ",
      `${fencing === "bmc" ? "Its BMC powers it off" : "Make sure that it is off"}, so that no pod runs twice.`),
    unknown && el("p.error", withCode(`Its pods and local volumes are unknown: ${unknown}`)),
    list("At an install, its snippets also erase these disks", otherDisks),
    list("These pods will end", pods?.map(({ name, owner }) => `${name} (${owner ?? "nothing will recreate it"})`)),
    list("The data of these local volumes goes with it",
      volumes?.map(({ kind, name, user, size, path }) => joined(`${kind} ${name}`, user, size, path))),
  ];
}
