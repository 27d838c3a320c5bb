"""Modbus units 1 and 2 on pymodbus 3.0. Usage: modbus_server.py tcp PORT | rtu DEVICE"""

import sys

from pymodbus.datastore import (
    ModbusSequentialDataBlock,
    ModbusServerContext,
    ModbusSlaveContext,
)
from pymodbus.framer.rtu_framer import ModbusRtuFramer
from pymodbus.server import StartSerialServer, StartTcpServer


def unit(number: int) -> ModbusSlaveContext:
    return ModbusSlaveContext(
        ir=ModbusSequentialDataBlock(0, [0xFFDD, 0x0264, 0x6666, 0x41AA]),
        hr=ModbusSequentialDataBlock(0, [number, 0, 0, 0]),
        di=ModbusSequentialDataBlock(0, [False, True]),
        co=ModbusSequentialDataBlock(0, [False, False]),
        zero_mode=True,
    )


wire, where = sys.argv[1:]
units = ModbusServerContext({1: unit(1), 2: unit(2)}, single=False)
if wire == "tcp":
    StartTcpServer(
        context=units,
        address=("127.0.0.1", int(where)),
        allow_reuse_address=True,
        ignore_missing_slaves=True,
    )
else:
    StartSerialServer(context=units, framer=ModbusRtuFramer, port=where, baudrate=9600)
