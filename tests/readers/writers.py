"""Files of every format, written in memory."""

import io

import h5py
import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse
import xlwt

from mtlcore.io.reading import read_file
from mtlcore.io.table import ReadOptions


def read(content, **options):
    content = content.encode() if isinstance(content, str) else content
    reading = read_file(content, ReadOptions(**options))
    reading.require_types(reading.table)
    return reading


def columns(reading):
    """The table as lists by name, with None for a gap."""
    table = reading.table
    return {name: [None if pd.isna(v) else v for v in table[name]] for name in table}


def written(write, *arguments, **keywords):
    file = io.BytesIO()
    write(file, *arguments, **keywords)
    return file.getvalue()


def workbook(kind, **sheets):
    """Each sheet is a list of rows."""
    if kind == "xls":
        book = xlwt.Workbook()
        for name, rows in sheets.items():
            sheet = book.add_sheet(name)
            for i, row in enumerate(rows):
                for j, cell in enumerate(row):
                    style = xlwt.easyxf(
                        num_format_str="yyyy-mm-dd" if hasattr(cell, "day") else "0"
                    )
                    sheet.write(i, j, cell, style)
        return written(book.save)
    file = io.BytesIO()
    with pd.ExcelWriter(file, engine={"xlsx": "openpyxl", "ods": "odf"}[kind]) as writer:
        for name, rows in sheets.items():
            width = max(map(len, rows), default=0)
            frame = pd.DataFrame([row + [None] * (width - len(row)) for row in rows], dtype=object)
            frame.to_excel(writer, sheet_name=name, header=False, index=False)
    return file.getvalue()


def matlab5(**variables):
    """A list stands for a cell array."""
    for name, value in variables.items():
        if isinstance(value, list):
            variables[name] = np.empty(len(value), dtype=object)
            for place, item in enumerate(value):
                variables[name][place] = item
    return written(scipy.io.savemat, variables, do_compression=True)


def hdf5_matlab(fill):
    content = io.BytesIO()
    with h5py.File(content, "w", userblock_size=512) as file:
        fill(file)
    return b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + content.getvalue()[128:]


def matlab73(**variables):
    def put(group, name, value):
        if isinstance(value, list):
            store = group.file.require_group("#refs#")
            references = [[put(store, f"{name}{i}", item).ref] for i, item in enumerate(value)]
            item, kind = group.create_dataset(name, data=references, dtype=h5py.ref_dtype), "cell"
        elif isinstance(value, str):
            codes = np.frombuffer(value.encode("utf-16-le"), "<u2")
            item, kind = group.create_dataset(name, data=codes[:, None]), "char"
        elif scipy.sparse.issparse(value):
            item, kind = group.create_group(name), "double"
            item.attrs["MATLAB_sparse"] = value.shape[0]
            item["data"], item["ir"], item["jc"] = value.data, value.indices, value.indptr
        else:
            item, kind = group.create_dataset(name, data=np.atleast_2d(value).T), "double"
        item.attrs["MATLAB_class"] = np.bytes_(kind)
        return item

    return hdf5_matlab(lambda file: [put(file, *variable) for variable in variables.items()])
