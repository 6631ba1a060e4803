//! The few calls that the Windows API has no wrapper for. A status below zero is a failure.

use std::ffi::c_void;
use windows_sys::Win32::Foundation::{HANDLE, NTSTATUS};
use windows_sys::Win32::System::IO::IO_STATUS_BLOCK;

#[link(name = "ntdll", kind = "raw-dylib")]
unsafe extern "system" {
    pub fn NtSuspendProcess(process: HANDLE) -> NTSTATUS;
    pub fn NtResumeProcess(process: HANDLE) -> NTSTATUS;
    pub fn NtQuerySystemInformation(class: u32, into: *mut c_void, size: u32, needed: *mut u32) -> NTSTATUS;
    pub fn NtQueryInformationProcess(
        process: HANDLE,
        class: u32,
        into: *mut c_void,
        size: u32,
        needed: *mut u32,
    ) -> NTSTATUS;
    pub fn NtQueryInformationFile(
        file: HANDLE,
        status: *mut IO_STATUS_BLOCK,
        into: *mut c_void,
        size: u32,
        class: u32,
    ) -> NTSTATUS;
}
