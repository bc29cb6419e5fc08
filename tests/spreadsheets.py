import io

import openpyxl


def workbook(*sheets, merged=(), hidden=(), cells=None):
    """The bytes of an .xlsx. A sheet is a list of rows; `merged` and `cells` apply to the first."""
    book = openpyxl.Workbook()
    for index, rows in enumerate(sheets):
        sheet = book.create_sheet(f"Sheet{index + 1}", index)
        sheet.sheet_state = "hidden" if index in hidden else "visible"
        for row in rows:
            sheet.append(row)
    for span in merged:
        book.worksheets[0].merge_cells(span)
    for place, value in (cells or {}).items():
        book.worksheets[0][place] = value
    output = io.BytesIO()
    book.save(output)
    return output.getvalue()
