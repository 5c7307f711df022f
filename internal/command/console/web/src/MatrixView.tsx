import { Alert, Badge, Label, PageSection, Tab, TabTitleText, Tabs } from '@patternfly/react-core';
import * as React from 'react';

import type { Finding, Matrix, Ports, Row } from './api';
import { portsText, useFilter } from './filter';
import { type Column, FilteredTable } from './FilteredTable';
import { Remarks } from './Remarks';

const identity: Column<Ports & { group: string }>[] = [
  { title: 'Node group', cell: (item) => item.group || <i>every group</i> },
  { title: 'Protocol', cell: (item) => item.protocol },
  { title: 'Port', cell: portsText },
];

const undocumented = <Label isCompact status="warning">Not documented</Label>;

function Sources({ row }: { row: Row }) {
  const [sources, enforced] = [row.sources.join(', '), row.enforced.join(', ')];
  return (
    <>
      {sources || 'anyone'}
      {enforced && <> <Label isCompact>Always enforced</Label></>}
      {enforced && enforced !== sources && `: ${enforced}`}
    </>
  );
}

const rowColumns: Column<Row>[] = [
  ...identity,
  { title: 'Namespace', wraps: 'wrap', cell: (row) => row.namespace },
  { title: 'Service', wraps: 'wrap', cell: (row) => row.service },
  { title: 'Pod', wraps: 'wrap', cell: (row) => row.pod },
  { title: 'Container', wraps: 'wrap', cell: (row) => row.container },
  { title: 'Sources', wraps: 'wrap', cell: (row) => <Sources row={row} /> },
  { title: 'Need', cell: (row) => (row.optional ? 'Optional' : 'Required') },
  {
    title: 'Document',
    cell: (row) => (row.documented === null ? 'Not compared' : row.documented ? 'Documented' : undocumented),
  },
];

const deniedColumns: Column<Row>[] = [
  ...identity,
  { title: 'Closed to', wraps: 'wrap', cell: (row) => row.sources.join(', ') || 'all whom no custom entry admits' },
  { title: 'Service', wraps: 'wrap', cell: (row) => row.service },
  { title: 'Decided in', wraps: 'breakWord', cell: (row) => row.detail },
];

const findingColumns: Column<Finding>[] = [
  ...identity,
  {
    title: 'Difference',
    cell: (f) => (f.kind === 'missing' ? undocumented : <Label isCompact color="blue">Documented, not found</Label>),
  },
  { title: 'Detail', wraps: 'breakWord', cell: (f) => <span style={{ whiteSpace: 'pre-line' }}>{f.message}</span> },
];

const namesOfRow = (row: Row) => [row.namespace, row.service, row.pod, row.container, ...row.sources];
const namesOfFinding = (finding: Finding) => [finding.message];

const gap = 'var(--pf-t--global--spacer--md)';
const alerts = { display: 'grid', gap, marginBlockEnd: 'var(--pf-t--global--spacer--sm)' };

/** A matrix that has rows. Its children are further alerts. */
export function MatrixView({ matrix, children }: { matrix: Matrix; children: React.ReactNode }) {
  const [tab, setTab] = React.useState<string | number>('rows');
  const { rows, denied, gaps, comparison } = matrix;
  const protocols = [...new Set([...rows, ...denied, ...comparison.findings].map((item) => item.protocol))].sort();
  const [filter, setFilter] = useFilter(matrix.groups, protocols);
  const filtering = { filter, setFilter, groups: matrix.groups, protocols };
  const differences = comparison.problem ? 'not compared' : comparison.findings.length;
  const title = (text: string, count: number | string) => (
    <TabTitleText>{text} <Badge isRead>{count}</Badge></TabTitleText>
  );
  return (
    <PageSection style={{ paddingBlockStart: 0 }}>
      <div aria-live="polite" style={alerts}>
        <Remarks variant="warning" title="This matrix may be incomplete" texts={gaps} />
        {children}
      </div>
      <Tabs id="commatrix" activeKey={tab} onSelect={(_, key) => setTab(key)} mountOnEnter unmountOnExit>
        <Tab eventKey="rows" title={title('Ports', rows.length)}>
          <FilteredTable label="Ports" items={rows} columns={rowColumns} names={namesOfRow} {...filtering} />
        </Tab>
        <Tab eventKey="denied" title={title('Closed on purpose', denied.length)} isHidden={denied.length === 0}>
          <FilteredTable label="Decisions" items={denied} columns={deniedColumns} names={namesOfRow} {...filtering} />
        </Tab>
        <Tab eventKey="differences" title={title('Differences from the document', differences)}>
          <div style={{ ...alerts, marginBlock: `${gap} 0` }}>
            <ComparisonSummary matrix={matrix} />
            <Remarks variant="warning" title="About the document" texts={comparison.warnings} />
          </div>
          {comparison.findings.length > 0 && (
            <FilteredTable
              label="Differences"
              items={comparison.findings}
              columns={findingColumns}
              names={namesOfFinding}
              {...filtering}
            />
          )}
        </Tab>
      </Tabs>
    </PageSection>
  );
}

function ComparisonSummary({ matrix: { comparison, gaps } }: { matrix: Matrix }) {
  const { document, problem, findings } = comparison;
  const look = { isInline: true, isPlain: true, component: 'h2' } as const;
  if (problem) {
    return <Remarks variant="warning" title="The matrix was not compared" texts={[problem]} />;
  }
  if (findings.length > 0) {
    return <Alert {...look} variant="info" title={`Held against ${document}. The nodes' sockets were not read.`} />;
  }
  return gaps.length > 0
    ? <Alert {...look} variant="warning" title={`No difference from ${document} in the part that could be derived`} />
    : <Alert {...look} variant="success" title={`No difference from ${document}`} />;
}
