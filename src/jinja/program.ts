/**
 * An interpreter for the AST of `@huggingface/jinja`. That package's own interpreter copies every value, differs from
 * Python (`strip("\n")`, `None`, `1.0`, loop scoping), and cannot distinguish client text from template text.
 */

import { getOwnProperty } from "../core/json/own-property.ts";
import {
  type Expression,
  type For,
  type Identifier,
  type KeywordArgument,
  parseTemplate,
  type Statement,
} from "./ast.ts";
import { RenderBudget } from "./budget.ts";
import { type Evaluate, ExpressionCompiler, getLastIdentifier } from "./expressions.ts";
import { Scope } from "./scope.ts";
import { toText } from "./serialize.ts";
import { concatText, getSpans, type Span, type Text } from "./text.ts";
import { type Callable, type Dict, getItems, isTruthy, Namespace, type Value } from "./values.ts";

/** Renders a compiled template to trusted and untrusted spans. By default, each call gets a new `budget`. */
export type Program = (variables: Dict, budget?: RenderBudget) => Span[];

interface Output {
  text: Text;
}

type Jump = "Break" | "Continue" | undefined;
type Execute = (scope: Scope, output: Output) => Jump;

/** Throws on a syntax error or an unsupported construct. */
export function compileTemplate(jinja: string, specialTokenPattern: RegExp): Program {
  const render = new StatementCompiler(new ExpressionCompiler(specialTokenPattern)).compileCapturedBlock(
    parseTemplate(jinja),
  );
  return (variables, budget = new RenderBudget()) => getSpans(budget, render(new Scope(budget).setAll(variables)));
}

class StatementCompiler {
  readonly #expressions: ExpressionCompiler;

  constructor(expressions: ExpressionCompiler) {
    this.#expressions = expressions;
  }

  /** Compiles a block whose output is returned instead of appended to the enclosing output. */
  compileCapturedBlock(nodes: Statement[]): (scope: Scope) => Text {
    const body = this.#compileBlock(nodes);
    return (scope) => {
      const output: Output = { text: "" };
      body(scope.createChild(), output);
      return output.text;
    };
  }

  #compileBlock(nodes: Statement[]): Execute {
    const statements = nodes.map((node) => this.#compileStatement(node));
    return (scope, output) => {
      scope.budget.spend(2 * statements.length);
      for (const statement of statements) {
        const jump = statement(scope, output);
        if (jump) return jump;
      }
      return undefined;
    };
  }

  #compileStatement(node: Statement): Execute {
    switch (node.type) {
      case "Comment":
      case "Break":
      case "Continue": {
        const jump = node.type === "Comment" ? undefined : node.type;
        return () => jump;
      }
      case "If": {
        const test = this.#expressions.compileExpression(node.test);
        const [body, alternate] = [this.#compileBlock(node.body), this.#compileBlock(node.alternate)];
        return (scope, output) => (isTruthy(scope.budget, test(scope)) ? body : alternate)(scope, output);
      }
      case "For":
        return this.#compileLoop(node);
      case "Set":
        return this.#compileSet(
          node.assignee,
          node.value ? this.#expressions.compileExpression(node.value) : this.compileCapturedBlock(node.body),
        );
      case "Macro":
        return this.#compileSet(node.name, this.#compileMacro(node.args, node.body));
      case "CallStatement":
        return compileOutput(
          this.#expressions.compileCall(node.call, this.#compileMacro(node.callerArgs ?? [], node.body)),
        );
      case "FilterStatement":
        return compileOutput(this.#expressions.compileFilter(node.filter, this.compileCapturedBlock(node.body)));
      default:
        return compileOutput(this.#expressions.compileExpression(node));
    }
  }

  #compileSet(target: Expression, value: Evaluate): Execute {
    const assign = this.#compileAssignment(target);
    return (scope) => void assign(scope, value(scope));
  }

  #compileAssignment(target: Expression): (scope: Scope, value: Value) => void {
    if (target.type === "TupleLiteral") {
      const targets = target.value.map((item) => this.#compileAssignment(item));
      return (scope, value) => {
        const items = getItems(scope.budget, value);
        if (items.length !== targets.length)
          throw new Error(`expected ${targets.length} values to unpack, got ${items.length}`);
        for (const [index, assign] of targets.entries()) assign(scope, items[index]);
      };
    }
    const name = getLastIdentifier(target);
    if (target.type !== "MemberExpression") return (scope, value) => scope.set(name, value);
    const owner = this.#expressions.compileExpression(target.object);
    return (scope, value) => {
      const namespace = owner(scope);
      if (!(namespace instanceof Namespace)) throw new Error(`"${name}" can be set only on a namespace`);
      namespace.members.set(name, value);
    };
  }

  #compileLoop({ loopvar, iterable, body, defaultBlock }: For): Execute {
    const isFiltered = iterable.type === "SelectExpression";
    const source = this.#expressions.compileExpression(isFiltered ? iterable.lhs : iterable);
    const test = isFiltered && this.#expressions.compileExpression(iterable.test);
    const readsBefore = this.#expressions.loopReadCount;
    const loopBody = this.#compileBlock(body);
    const readsLoop = this.#expressions.loopReadCount > readsBefore;
    const elseBlock = this.#compileBlock(defaultBlock);
    const assign = this.#compileAssignment(loopvar);
    /** Variables set in one iteration are not visible in the next. */
    const createIterationScope = (outer: Scope, item: Value): Scope => {
      outer.budget.spend(4);
      const scope = outer.createChild();
      assign(scope, item);
      return scope;
    };
    return (outer, output) => {
      const allItems = getItems(outer.budget, source(outer));
      const items = test
        ? allItems.filter((item) => isTruthy(outer.budget, test(createIterationScope(outer, item))))
        : allItems;
      outer.budget.spend(test ? 2 * allItems.length : 2);
      for (let index = 0; index < items.length; index++) {
        const scope = createIterationScope(outer, items[index]);
        if (readsLoop) scope.set("loop", buildLoopVariable(outer.budget, items, index));
        if (loopBody(scope, output) === "Break") break;
      }
      return items.length === 0 ? elseBlock(outer.createChild(), output) : undefined;
    };
  }

  #compileMacro(args: (Identifier | KeywordArgument)[], nodes: Statement[]): (outer: Scope) => Callable {
    const body = this.compileCapturedBlock(nodes);
    const parameters = args.map((arg) =>
      arg.type === "Identifier"
        ? { name: arg.value }
        : { name: arg.key.value, getDefault: this.#expressions.compileExpression(arg.value) },
    );
    return (outer) => (budget, positional, kwargs) => {
      budget.spend(24);
      const scope = outer
        .createChild()
        .setAll({ caller: kwargs.caller, kwargs, varargs: positional.slice(args.length) });
      for (const [index, { name, getDefault }] of parameters.entries()) {
        const argument = index < positional.length ? positional[index] : getOwnProperty(kwargs, name);
        scope.set(name, argument === undefined && index >= positional.length ? getDefault?.(scope) : argument);
      }
      return body(scope);
    };
  }
}

function compileOutput(value: Evaluate): Execute {
  return (scope, output) => {
    output.text = concatText(scope.budget, output.text, toText(scope.budget, value(scope)));
    return undefined;
  };
}

function buildLoopVariable(budget: RenderBudget, items: Value[], index: number): Dict {
  const { length } = items;
  budget.spend(6);
  return {
    index: index + 1,
    index0: index,
    revindex: length - index,
    revindex0: length - index - 1,
    first: index === 0,
    last: index === length - 1,
    length,
    previtem: index > 0 ? items[index - 1] : undefined,
    nextitem: items[index + 1],
  };
}
