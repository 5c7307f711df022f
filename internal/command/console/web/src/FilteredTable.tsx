import {
  Button, EmptyState, EmptyStateFooter, FormSelect, FormSelectOption, Pagination, TextInput, Toolbar, ToolbarContent,
  ToolbarItem,
} from '@patternfly/react-core';
import { InnerScrollContainer, Table, Tbody, Td, Th, Thead, Tr } from '@patternfly/react-table';
import * as React from 'react';

import type { Ports } from './api';
import { type Filter, noFilter, testOf } from './filter';

export interface Column<T> {
  title: string;
  /** Whether a cell may break at spaces and hyphens, or anywhere. */
  wraps?: 'wrap' | 'breakWord';
  cell: (item: T) => React.ReactNode;
}

interface Props<T> {
  label: string;
  items: T[];
  columns: Column<T>[];
  /** The texts of an item that the filter searches. */
  names: (item: T) => string[];
  filter: Filter;
  setFilter: (filter: Filter) => void;
  groups: string[];
  protocols: string[];
}

/** A table in pages, which keeps it quick at any size. */
export function FilteredTable<T extends Ports & { group: string }>(props: Props<T>) {
  const { label, items, columns, names, filter, groups, protocols } = props;
  const [page, setPage] = React.useState(1);
  const [perPage, setPerPage] = React.useState(100);
  const matches = testOf(filter, groups, protocols);
  const kept = items.filter((item) => matches(item, names(item)));
  const narrow = (change: Partial<Filter>) => {
    props.setFilter({ ...filter, ...change });
    setPage(1);
  };
  const choice = (key: 'group' | 'protocol', all: string, values: string[]) => (
    <ToolbarItem>
      <FormSelect aria-label={`Filter by ${key}`} value={filter[key]} onChange={(_, value) => narrow({ [key]: value })}>
        <FormSelectOption value="" label={all} />
        {values.map((value) => <FormSelectOption key={value} value={value} label={value} />)}
      </FormSelect>
    </ToolbarItem>
  );
  const pages = {
    itemCount: kept.length,
    page,
    perPage,
    onSetPage: (_: unknown, next: number) => setPage(next),
    onPerPageSelect: (_: unknown, size: number) => {
      setPerPage(size);
      setPage(1);
    },
  };
  return (
    <>
      <Toolbar style={{ paddingBlockStart: 'var(--pf-t--global--spacer--md)' }}>
        <ToolbarContent>
          <ToolbarItem>
            <TextInput
              type="search"
              aria-label="Filter by port or name"
              placeholder="Filter by port or name"
              value={filter.text}
              onChange={(_, text) => narrow({ text })}
            />
          </ToolbarItem>
          {choice('group', 'All node groups', groups)}
          {choice('protocol', 'All protocols', protocols)}
          <ToolbarItem variant="pagination" align={{ default: 'alignEnd' }}>
            <Pagination isCompact {...pages} />
          </ToolbarItem>
        </ToolbarContent>
      </Toolbar>
      {kept.length === 0 ? (
        <EmptyState headingLevel="h2" variant="sm" titleText="Nothing matches the filter">
          <EmptyStateFooter>
            <Button id="commatrix-clear" variant="link" onClick={() => narrow(noFilter)}>Clear the filter</Button>
          </EmptyStateFooter>
        </EmptyState>
      ) : (
        <InnerScrollContainer>
          <Table aria-label={label} variant="compact">
            <Thead noWrap>
              <Tr>{columns.map(({ title }) => <Th key={title}>{title}</Th>)}</Tr>
            </Thead>
            <Tbody>
              {kept.slice((page - 1) * perPage, page * perPage).map((item, i) => (
                <Tr key={i}>
                  {columns.map(({ title, wraps, cell }) => (
                    <Td key={title} dataLabel={title} modifier={wraps ?? 'nowrap'}>{cell(item)}</Td>
                  ))}
                </Tr>
              ))}
            </Tbody>
          </Table>
        </InnerScrollContainer>
      )}
      {kept.length > perPage && <Pagination variant="bottom" {...pages} />}
    </>
  );
}
