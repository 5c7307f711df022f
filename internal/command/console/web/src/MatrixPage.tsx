import {
  Button, Content, EmptyState, EmptyStateActions, EmptyStateBody, EmptyStateFooter, Flex, FlexItem, PageSection,
  Spinner, Title,
} from '@patternfly/react-core';
import { LockIcon } from '@patternfly/react-icons/dist/esm/icons/lock-icon';
import { NetworkWiredIcon } from '@patternfly/react-icons/dist/esm/icons/network-wired-icon';
import * as React from 'react';

import { type Matrix, fetchMatrix } from './api';
import { DownloadMenu, DownloadOutcome, useDownload } from './Download';
import { MatrixView } from './MatrixView';
import { type Request, useRequest } from './useRequest';

/** Networking > Communication matrix. */
export default function MatrixPage() {
  const [request, start] = useRequest<Matrix>();
  const generate = () => start(fetchMatrix);
  if (request.state === 'done' && request.value.rows.length > 0) {
    return <Generated matrix={request.value} generate={generate} />;
  }
  return (
    <>
      <Heading />
      <PageSection aria-live="polite">
        <NoMatrix request={request} generate={generate} />
      </PageSection>
    </>
  );
}

function Heading({ matrix, children }: { matrix?: Matrix; children?: React.ReactNode }) {
  return (
    <PageSection>
      <Flex alignItems={{ default: 'alignItemsFlexStart' }} gap={{ default: 'gapMd' }}>
        <FlexItem grow={{ default: 'grow' }}>
          <Title headingLevel="h1">Communication matrix</Title>
          <Content component="p">
            The ports that each group of nodes must accept{matrix && `: ${matrix.cluster}`}
            {matrix?.read && `, read at ${new Date(matrix.read).toLocaleString()}`}
          </Content>
        </FlexItem>
        {children}
      </Flex>
    </PageSection>
  );
}

function Generated({ matrix, generate }: { matrix: Matrix; generate: () => void }) {
  const [download, startDownload] = useDownload();
  return (
    <>
      <Heading matrix={matrix}>
        <Button id="commatrix-generate" variant="secondary" onClick={generate}>Generate again</Button>
        <DownloadMenu formats={matrix.formats} busy={download.state === 'loading'} onSelect={startDownload} />
      </Heading>
      <MatrixView matrix={matrix}>
        <DownloadOutcome download={download} />
      </MatrixView>
    </>
  );
}

function NoMatrix({ request, generate }: { request: Request<Matrix>; generate: () => void }) {
  const action = (label: string) => (
    <EmptyStateFooter>
      <EmptyStateActions>
        <Button id="commatrix-generate" onClick={generate}>{label}</Button>
      </EmptyStateActions>
    </EmptyStateFooter>
  );
  const look = { headingLevel: 'h2', variant: 'lg' } as const;
  switch (request.state) {
    case 'idle':
      return (
        <EmptyState {...look} icon={NetworkWiredIcon} titleText="No matrix yet">
          <EmptyStateBody>
            It is derived from the cluster&apos;s nodes, pods and Services, with your own permissions.
            Nothing is changed.
          </EmptyStateBody>
          {action('Generate')}
        </EmptyState>
      );
    case 'loading':
      return <EmptyState {...look} icon={Spinner} titleText="Reading the cluster" />;
    case 'done':
      return (
        <EmptyState {...look} icon={NetworkWiredIcon} titleText="The matrix is empty">
          <EmptyStateBody>{request.value.gaps.join('; ') || 'The cluster has no nodes.'}</EmptyStateBody>
          {action('Generate again')}
        </EmptyState>
      );
    case 'failed':
      return request.failure.forbidden ? (
        <EmptyState {...look} icon={LockIcon} titleText="You may not read all that the matrix needs">
          <EmptyStateBody>
            <Content component="p">
              A part of it would miss ports, so none is shown. Ask for a role that may list nodes, pods, Services and
              EndpointSlices everywhere, and read the cluster&apos;s configuration.
            </Content>
            <Content component="small">{request.failure.message}</Content>
          </EmptyStateBody>
          {action('Try again')}
        </EmptyState>
      ) : (
        <EmptyState {...look} status="danger" titleText="The matrix could not be generated">
          <EmptyStateBody>{request.failure.message}</EmptyStateBody>
          {action('Try again')}
        </EmptyState>
      );
  }
}
