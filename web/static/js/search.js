// Finds machines by any words of what is known about them.

import { flagsOf, hostnameOf, isStuck, labelOf, needsAttention, stateOf } from "./state.js";

const fullAddress = /^\d{1,3}(\.\d{1,3}){3}$/;
const partOfAddress = /^\d{1,3}(\.\d{0,3}){1,3}$/;
const macLength = 12;
// With fewer digits, a name such as db-01 would pass for a part of a MAC.
const minMACLength = 6;

const indexes = new WeakMap();

function indexOf(machine) {
  if (!indexes.has(machine)) {
    const { address, message, diagnosis, hardware, running, maintenance } = machine.status;
    const macs = [...machine.macs, ...(hardware?.nics ?? []).map((nic) => nic.mac)].filter(Boolean);
    const digits = macs.map((mac) => mac.replaceAll(":", ""));
    const names = [machine.name, hostnameOf(machine), address, hardware?.serial].filter(Boolean).map((name) => name.toLowerCase());
    const text = [
      names, macs, digits, macs.map((mac) => mac.replaceAll(":", "-")), machine.roles, machine.groups, machine.arch, machine.bmc?.address,
      labelOf(stateOf(machine)), flagsOf(machine), isStuck(machine) ? "stuck" : "", needsAttention(machine) ? "attention" : "",
      message, diagnosis?.cause, diagnosis?.reason, maintenance?.reason, hardware?.vendor, hardware?.product, running?.os, running?.kubernetes,
    ].flat().join(" ").toLowerCase();
    indexes.set(machine, { names, digits, text });
  }
  return indexes.get(machine);
}

/** Returns the hex digits that text may stand for, as a MAC or a part of one, however it is grouped. */
function macDigits(text) {
  if (!/^[0-9a-f:. -]+$/.test(text) || partOfAddress.test(text)) return [];
  const groups = text.split(/[:. -]+/).filter(Boolean);
  // On BSD and macOS, arp leaves out leading zeros.
  return [groups.join(""), groups.map((group) => group.padStart(2, "0")).join("")].filter((digits) => digits.length >= minMACLength);
}

function wordsOf(query) {
  const text = query.trim().toLowerCase();
  return macDigits(text).some((digits) => digits.length === macLength) ? [text] : text.split(/\s+/).filter(Boolean);
}

function testFor(word) {
  if (fullAddress.test(word)) {
    const whole = new RegExp(`(?<![\\d.])${word.replaceAll(".", "\\.")}(?!\\d)`);
    return ({ text }) => whole.test(text);
  }
  const spellings = macDigits(word);
  return ({ text, digits }) => text.includes(word) || spellings.some((part) => digits.some((mac) => mac.includes(part)));
}

/** Returns the machines that match every word of the query. */
export function search(machines, query) {
  const tests = wordsOf(query).map(testFor);
  return machines.filter((machine) => tests.every((test) => test(indexOf(machine))));
}

/** Returns the machine whose name, host name, address, serial or MAC the query is, if there is one. */
export function namedBy(machines, query) {
  const text = query.trim().toLowerCase();
  const spellings = macDigits(text);
  return machines.find((machine) => machine.name === text) ??
    machines.find((machine) => indexOf(machine).names.includes(text) || spellings.some((mac) => indexOf(machine).digits.includes(mac)));
}
