import type { Drill } from './arguments.js';

/** GraphQL answers a failed operation with status 200. */
export const GRAPHQL_ERRORS = 'GraphQL errors';

function parseList(json: string | undefined): Record<string, unknown>[] {
  try {
    return [JSON.parse(json ?? '') as unknown]
      .flat()
      .map((one) => Object(one) as Record<string, unknown>);
  } catch {
    return [];
  }
}

/** Another API may well list `errors` in a good answer. */
export function isGraphql(url: URL, { body }: Pick<Drill, 'body'>): boolean {
  const queries = [url.searchParams.get('query'), ...parseList(body).map(({ query }) => query)];
  return (
    /graphql/i.test(url.pathname) ||
    queries.some((query) => typeof query === 'string' && query.includes('{'))
  );
}

export function hasErrors(answer: string): boolean {
  return parseList(answer).some(({ errors }) => Array.isArray(errors) && errors.length > 0);
}
