"""A model file of either format predicts new rows on the Data page."""

import pytest

from mtlcore import export_results, run_study
from tests.tables import plots_table
from tests.ui.test_own_data import upload
from tests.ui.test_results_last import saved
from tests.ui.test_views import press


@pytest.mark.parametrize("with_data", [False, True])
def test_its_predictions_are_saved_and_it_counts_towards_the_visit(open_page, tmp_path, with_data):
    run = run_study({"method": "ridge", "model_with_data": with_data}, plots_table(40))
    export_results(run, tmp_path)
    content = (tmp_path / "model.mtl").read_bytes()
    app = upload(open_page("data"), "model.mtl", content, "model_file")
    assert app.session_state["visitor"].size_in_bytes() > len(content)
    press(upload(app, "new.csv", plots_table(5), "model_rows"), "predictions.csv")
    (file,) = saved(app)
    assert len(file.content.splitlines()) == 1 + 5
