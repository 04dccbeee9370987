// Evaluates conditions in the Common Expression Language. Import it only where one is used, because it takes memory.
import { createContext, Script } from 'node:vm';
import { Environment, type ASTNode } from '@marcbachmann/cel-js';
import { RE2JS } from 're2js';
import { messageOf } from './errors.ts';
import { mapScalars, type Json } from './json.ts';

/** The library does not count the cost of an evaluation, so it is bounded by time. */
const MAX_CPU_MS = 100;
const MAX_TRIES = 5;

const environment = new Environment({
  enableOptionalTypes: true,
  homogeneousAggregateLiterals: false,
  limits: { maxAstNodes: 500, maxDepth: 50 },
})
  .registerVariable('self', 'map')
  // The library's `string.matches` is JavaScript's, and cannot be registered again. A macro takes every call of its name,
  // whatever receiver it declares.
  .registerFunction('bytes.matches(ast): bool', matchesMacro)
  .registerFunction('matches(ast, ast): bool', matchesMacro);
/** Only a script can be interrupted, whatever it calls. This is no sandbox: it runs our own function. */
const timed = { script: new Script('work()'), context: createContext({}) };

interface Macro {
  async: false;
  typeCheck(checker: TypeChecker, macro: Macro, context: unknown): unknown;
  evaluate(evaluator: { run(node: ASTNode, context: unknown): unknown }, macro: Macro, context: unknown): boolean;
}

interface TypeChecker {
  check(node: ASTNode, context: unknown): { name: string };
  getType(name: string): unknown;
}

/** `matches` with RE2, as CEL specifies. A pattern that is a literal is compiled once, so a mistake in it is found early. */
function matchesMacro({ receiver, args }: { receiver: ASTNode | null; args: ASTNode[] }): Macro {
  const operands = (receiver ? [receiver, ...args] : args) as [ASTNode, ASTNode];
  const { op, args: literal } = operands[1];
  const compiled = op === 'value' && typeof literal === 'string' ? RE2JS.compile(literal) : undefined;
  const wrongType = 'matches takes two strings';
  return {
    async: false,
    typeCheck(checker, _, context) {
      if (!operands.every((node) => ['string', 'dyn'].includes(checker.check(node, context).name)))
        throw new Error(wrongType);
      return checker.getType('bool');
    },
    evaluate(evaluator, _, context) {
      const [text, pattern] = operands.map((node) => evaluator.run(node, context));
      if (typeof text !== 'string' || typeof pattern !== 'string') throw new Error(wrongType);
      return (compiled ?? RE2JS.compile(pattern)).test(text);
    },
  };
}

/** Why the text is not a condition over `self`. */
export function conditionProblemOf(expression: string): string | undefined {
  const { error, type = '' } = environment.check(expression);
  if (error) return firstLineOf(error);
  return ['bool', 'dyn'].includes(type) ? undefined : `it gives a ${type}, and not true or false`;
}

/** The result, or why there is none, such as a field that does not exist. */
export function evaluateCondition(expression: string, object: Json): boolean | { error: string } {
  // CEL tells integers from floats, and Kubernetes' whole numbers are integers.
  const self = mapScalars(object, (scalar) => (Number.isSafeInteger(scalar) ? BigInt(scalar as number) : scalar));
  try {
    const result = withinCpuLimit(() => environment.evaluate(expression, { self }));
    return typeof result === 'boolean' ? result : { error: 'it gives neither true nor false' };
  } catch (error) {
    return { error: firstLineOf(error) };
  }
}

/** On a busy machine the time may pass while this process does not run, so such a try does not count. */
function withinCpuLimit(work: () => unknown): unknown {
  const before = process.cpuUsage();
  for (let tries = 1; ; tries++) {
    try {
      return timed.script.runInContext(Object.assign(timed.context, { work }), { timeout: MAX_CPU_MS });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
      const { user, system } = process.cpuUsage(before);
      if (tries === MAX_TRIES || (user + system) / 1000 >= MAX_CPU_MS * 0.9)
        throw new Error(`it takes longer than ${MAX_CPU_MS} ms`, { cause: error });
    } finally {
      timed.context.work = undefined;
    }
  }
}

/** The further lines repeat the expression. */
function firstLineOf(error: unknown): string {
  return messageOf(error).split('\n')[0] ?? '';
}
