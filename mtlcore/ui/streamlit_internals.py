"""All that the project takes from Streamlit's private modules.

Any release may change these, so requirements.txt caps Streamlit at the release that was tested.
"""

# For the benchmark whose visitors speak the browser's protocol.
from streamlit.proto.BackMsg_pb2 import BackMsg as BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg as ForwardMsg
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.scriptrunner import get_script_run_ctx


def remove_upload(file_id: str) -> None:
    """Free a file that this session has uploaded. Streamlit has no public way."""
    context = get_script_run_ctx()
    if context and isinstance(context.uploaded_file_mgr, MemoryUploadedFileManager):
        context.uploaded_file_mgr.remove_file(context.session_id, file_id)
