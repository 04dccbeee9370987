/**
 * An error response from the API server, with its HTTP status code. For a missing RBAC permission, the message names
 * the verb and the resource.
 */
export class ApiError extends Error {
  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }

  static fromResponse(code: number, body: string): ApiError {
    try {
      return new ApiError(code, (JSON.parse(body) as { message?: string }).message ?? `HTTP ${code}`);
    } catch {
      return new ApiError(code, `HTTP ${code}: ${body.slice(0, 200).trim()}`);
    }
  }
}

/** Whether the error is a response from the API server with one of these HTTP status codes. */
export function hasCode(error: unknown, ...codes: number[]): boolean {
  return error instanceof ApiError && codes.includes(error.code);
}

/** Returns a `.catch` handler that turns errors with these status codes into undefined, and rethrows all others. */
export function ignoring(...codes: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasCode(error, ...codes)) throw error;
    return undefined;
  };
}

/**
 * A `.catch` handler for a request about one object. It turns an error that may be particular to that object, such as
 * that of a webhook, into undefined. It rethrows those that say that the API server cannot be used just now.
 */
export function ignoringRefusals(error: unknown): undefined {
  if (!(error instanceof ApiError) || hasCode(error, 401, 429)) throw error;
  return undefined;
}
