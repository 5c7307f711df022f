// The backend's API. The types are those of view.go and download.go.
import { consoleFetchJSON } from '@openshift-console/dynamic-plugin-sdk';

const base = '/api/proxy/plugin/commatrix/backend/api/v1';

export interface Ports {
  protocol: string;
  minPort: number;
  maxPort: number;
}

export interface Row extends Ports {
  /** Empty for a row of every group. */
  group: string;
  namespace: string;
  service: string;
  pod: string;
  container: string;
  optional: boolean;
  /** Whom the row is for or, if it is denied, against. */
  sources: string[];
  /** Whom rules admit without --restrict-sources. Empty for anyone. */
  enforced: string[];
  detail: string;
  /** Null if the row was not compared. */
  documented: boolean | null;
}

export interface Finding extends Ports {
  kind: string;
  group: string;
  message: string;
}

export interface Comparison {
  document: string;
  problem: string;
  findings: Finding[];
  warnings: string[];
}

export interface Matrix {
  cluster: string;
  /** When the cluster was read. */
  read?: string;
  groups: string[];
  rows: Row[];
  denied: Row[];
  gaps: string[];
  comparison: Comparison;
  formats: string[];
}

export interface Download {
  name: string;
  /** In base64. */
  content: string;
  failures: string[];
  gaps: string[];
  warnings: string[];
  notes: string[];
}

export interface Failure {
  forbidden: boolean;
  message: string;
}

/** A proxy can answer 200 with something else, which must not pass for an empty matrix or file. */
async function get<T>(path: string, key: keyof T & string): Promise<T> {
  const answer: unknown = await consoleFetchJSON(base + path);
  if (typeof answer !== 'object' || answer === null || !(key in answer)) {
    throw new Error('the answer is not from the plugin\'s backend');
  }
  return answer as T;
}

export const fetchMatrix = () => get<Matrix>('/matrix', 'rows');

export const fetchDownload = (format: string) => get<Download>(`/downloads/${encodeURIComponent(format)}`, 'content');

/** Reads the console's HttpError, or any other. */
export function failureOf(error: unknown): Failure {
  const { code, message, json } = Object(error) as { code?: number; message?: string; json?: { message?: string } };
  // Over HTTP/2 a status has no text, and so the error has no message.
  return { forbidden: code === 403, message: json?.message || message || `it failed with status ${code ?? 0}` };
}
