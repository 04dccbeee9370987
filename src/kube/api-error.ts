/** The API server's refusal. Its message for a missing permission names the verb and the resource. */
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

export function hasCode(error: unknown, ...codes: number[]): boolean {
  return error instanceof ApiError && codes.includes(error.code);
}

/** For `.catch`: turns those refusals into undefined, and throws any other error on. */
export function ignoring(...codes: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasCode(error, ...codes)) throw error;
    return undefined;
  };
}
