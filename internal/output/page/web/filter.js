// @ts-check
// The meaning of a filter's words, for the report's page and for the console plugin alike. The page takes this file
// without its "export" keywords, each of which must therefore start a line.

/**
 * What a filter is asked about.
 * @typedef {object} Entry
 * @property {string} protocol A name in any letter case, or a number if it has none.
 * @property {number} minPort
 * @property {number} maxPort It is 0 for a protocol without ports.
 * @property {string} group It is empty for an entry of every group.
 * @property {string} text All else that can be searched, in lower case.
 */

/**
 * Reads a port such as 80, 9000-9999, tcp/22, 22/tcp or tcp:22.
 * @param {string} word
 * @returns {((entry: Entry) => boolean) | undefined}
 */
function portTest(word) {
  const [, before, first, last = first, after] =
    /^(?:(tcp|udp|sctp|ip)?[/:])?(\d+)(?:-(\d+))?(?:\/(tcp|udp|sctp))?$/.exec(word) ?? [];
  if (first === undefined) return undefined;
  const named = before ?? after;
  return ({ protocol, minPort, maxPort }) => maxPort === 0
    ? (!named || named === "ip") && protocol === first
    : (!named || named === protocol.toLowerCase()) && minPort <= Number(last) && Number(first) <= maxPort;
}

/**
 * Returns the group that a word names: as it is, in the plural, or by the other name of the control plane.
 * @param {string} word
 * @param {string[]} groups
 */
function groupNamed(word, groups) {
  const singular = word.replace(/s$/, "");
  const other = new Map([["control-plane", "master"], ["master", "control-plane"]]).get(singular);
  return [word, singular, other].map((name) => groups.find((group) => group.toLowerCase() === name)).find(Boolean);
}

/**
 * Returns the test for a filter. An entry must have one of its ports, one of its protocols, one of its groups, and all
 * of its other words. What stands in quotes is always searched for as text.
 * @param {string} filter
 * @param {string[]} groups
 * @param {string[]} protocols Those that are in use.
 * @returns {(entry: Entry) => boolean}
 */
export function matcher(filter, groups, protocols) {
  const known = ["tcp", "udp", "sctp", ...protocols.map((protocol) => protocol.toLowerCase())];
  /** @type {Record<"ports" | "protocols" | "groups" | "texts", ((entry: Entry) => boolean)[]>} */
  const tests = { ports: [], protocols: [], groups: [], texts: [] };
  for (const [word, quoted] of filter.toLowerCase().matchAll(/"([^"]*)"?|[^\s,"]+/g)) {
    const port = portTest(word);
    const protocol = word.replace(/[/:]$/, ""); // as while a port is being typed
    const group = groupNamed(word, groups);
    if (port) {
      tests.ports.push(port);
    } else if (known.includes(protocol)) {
      tests.protocols.push((entry) => entry.protocol.toLowerCase() === protocol);
    } else if (group) {
      tests.groups.push((entry) => entry.group === group || entry.group === "");
    } else {
      tests.texts.push((entry) => entry.text.includes(quoted ?? word));
    }
  }
  const choices = [tests.ports, tests.protocols, tests.groups].filter((list) => list.length > 0);
  return (entry) =>
    choices.every((list) => list.some((test) => test(entry))) && tests.texts.every((test) => test(entry));
}

/**
 * Puts a filter into the address, in place of the earlier one. Other parameters stay, since they may sign the address.
 * @param {Record<string, string>} parameters An empty one is left out.
 */
export function keepInAddress(parameters) {
  const address = new URL(location.href);
  for (const [name, value] of Object.entries(parameters)) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  try {
    history.replaceState(history.state, "", address);
  } catch {
    // A page in Spyglass has no address of its own, and its filter works without one.
  }
}
