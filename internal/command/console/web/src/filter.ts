import * as React from 'react';

import { keepInAddress, matcher } from '../../../../output/page/web/filter.js';
import type { Ports } from './api';

export interface Filter {
  text: string;
  /** Empty for all. */
  group: string;
  protocol: string;
}

export const noFilter: Filter = { text: '', group: '', protocol: '' };

export function portsText({ minPort, maxPort }: Ports): string {
  if (maxPort === 0) {
    return ''; // a protocol without ports
  }
  return minPort === maxPort ? String(minPort) : `${minPort}-${maxPort}`;
}

/** Returns the test for a filter. Its words mean what they do on the report's page. */
export function testOf(filter: Filter, groups: string[], protocols: string[]) {
  const byWords = matcher(filter.text, groups, protocols);
  return (item: Ports & { group: string }, names: string[]) =>
    (!filter.group || !item.group || item.group === filter.group) &&
    (!filter.protocol || item.protocol === filter.protocol) &&
    byWords({ ...item, text: [item.protocol, item.group, ...names].join('\n').toLowerCase() });
}

/** Keeps a filter in the address, so that it comes back with the page. A choice that the matrix lacks is dropped. */
export function useFilter(groups: string[], protocols: string[]): [Filter, (filter: Filter) => void] {
  const [filter, setFilter] = React.useState<Filter>(() => {
    const asked = new URLSearchParams(location.search);
    const choice = (name: string, values: string[]) => values.find((value) => value === asked.get(name)) ?? '';
    return { text: asked.get('filter') ?? '', group: choice('group', groups), protocol: choice('protocol', protocols) };
  });
  return [filter, (next) => {
    setFilter(next);
    keepInAddress({ filter: next.text, group: next.group, protocol: next.protocol });
  }];
}
