import type { ComponentChildren, VNode } from "preact";

export interface Column<Row> {
  title: string;
  renderCell(row: Row): ComponentChildren;
  kind?: "number" | "actions";
}

interface TableProps<Row> {
  label: string;
  rows: Row[];
  getRowKey(row: Row): string | number;
  /** The first column is the row header. */
  columns: [Column<Row>, ...Column<Row>[]];
}

/** On narrow viewports each row is displayed as a block, and `data-title` labels its cells. */
export function Table<Row>({ label, rows, getRowKey, columns }: TableProps<Row>): VNode {
  const [first, ...others] = columns;
  return (
    <table aria-label={label}>
      <thead>
        <tr>
          {columns.map(({ title, kind }) => (
            <th key={title} scope="col" class={kind}>
              <span>{title}</span>
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={getRowKey(row)}>
            <th scope="row">{first.renderCell(row)}</th>
            {others.map(({ title, kind, renderCell }) => (
              <td key={title} class={kind} data-title={title}>
                {renderCell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
