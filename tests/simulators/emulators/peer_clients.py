"""Other people's clients at work. Run by the separate environment's Python: see .ci/peers.

Takes the emulators' ports as JSON, and prints what each client saw as JSON.
"""

import json
import sys
import time
import types


def pylablib_kdc101(port):
    from pylablib.devices import Thorlabs

    # It takes 34304 counts per mm for named stages, so all of this is in counts.
    with Thorlabs.KinesisMotor(("serial", {"port": f"socket://127.0.0.1:{port}"})) as motor:
        seen = {"model": motor.get_device_info().model_no, "homed_at_first": motor.is_homed()}
        motor.home(sync=True, timeout=60)
        seen["homed"] = motor.is_homed()
        motor.move_to(800_000)
        seen["moving"] = motor.is_moving()
        motor.stop(immediate=True, sync=True, timeout=60)
        seen["stopped_short"] = motor.get_position() < 790_000
        motor.move_to(34_555)
        motor.wait_move(timeout=60)
        return seen | {"counts": motor.get_position()}


def pylablib_kpa101(port):
    from pylablib.devices import Thorlabs

    with Thorlabs.KinesisQuadDetector(("serial", {"port": f"socket://127.0.0.1:{port}"})) as quad:
        return {"volts": list(quad.get_readings()[:3]), "mode": quad.get_operation_mode()}


def qmi_smc100(port):
    from qmi.instruments.newport import Newport_Smc100Cc
    from qmi.instruments.newport.actuators import CMA25CCL

    context = types.SimpleNamespace(name="peer")  # a real one would listen on the network
    stage = Newport_Smc100Cc(context, "stage", f"tcp:127.0.0.1:{port}", "1", {1: CMA25CCL})

    def state_at_rest():
        while "READY" not in (state := stage.get_positioner_error_and_state()[1]):
            time.sleep(0.02)
        return state

    stage.open()
    seen = {"at_first": stage.get_positioner_error_and_state()[1], "model": stage.get_idn().model}
    stage.home_search()
    seen["after_homing"] = state_at_rest()
    stage.move_absolute(1.5)
    seen |= {"after_moving": state_at_rest(), "mm": stage.get_position()}
    stage.close()
    return seen


def pymeasure_pm100(port):
    from pymeasure.instruments.thorlabs import ThorlabsPM100USB

    meter = ThorlabsPM100USB(
        f"TCPIP::127.0.0.1::{port}::SOCKET",
        visa_library="@py",
        read_termination="\n",
        write_termination="\n",
        timeout=60_000,
    )
    meter.wavelength = 1310
    return {"sensor": meter.sensor_name, "nm": meter.wavelength, "watts": meter.power}


def apt_protocol_ksc101(port):
    import serial
    import thorlabs_apt_protocol as apt

    route = {"dest": 0x50, "source": 0x01, "chan_ident": 1}
    with serial.serial_for_url(f"socket://127.0.0.1:{port}", timeout=60) as cable:
        cable.write(apt.mot_set_sol_operatingmode(**route, mode=1))
        cable.write(apt.mot_set_sol_state(**route, state=1))
        cable.write(apt.mot_req_sol_state(**route))
        return {"state": next(apt.Unpacker(cable)).state}


if __name__ == "__main__":
    ports = json.loads(sys.argv[1])
    print(json.dumps({client: globals()[client](port) for client, port in ports.items()}))
