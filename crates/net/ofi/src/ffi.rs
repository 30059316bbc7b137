//! The part of libfabric's headers that is used. Most of its calls are inline functions over these tables.
//!
//! A record that libfabric allocates is declared only as far as it is read, since later versions append to it.

#![allow(non_camel_case_types)]

use std::ffi::{c_char, c_int, c_void};

macro_rules! constants {
    ($($name:ident: $type:ty = $value:expr;)*) => {
        $(pub const $name: $type = $value;)*

        #[cfg(test)]
        pub const CONSTANTS: &[(&str, u64)] = &[$((stringify!($name), $name as u64)),*];
    };
}

macro_rules! records {
    ($($name:ident { $($field:ident: $type:ty,)* })*) => {
        $(#[repr(C)] pub struct $name { $(pub $field: $type,)* })*

        /// The record, name, offset and size of each field.
        #[cfg(test)]
        pub const FIELDS: &[(&str, &str, usize, usize)] = &[$($(
            (stringify!($name), stringify!($field), std::mem::offset_of!($name, $field), size_of::<$type>()),
        )*)*];
    };
}

constants! {
    FI_MSG: u64 = 1 << 1;
    FI_RMA: u64 = 1 << 2;
    FI_TAGGED: u64 = 1 << 3;
    FI_ATOMIC: u64 = 1 << 4;
    FI_READ: u64 = 1 << 8;
    FI_WRITE: u64 = 1 << 9;
    FI_RECV: u64 = 1 << 10;
    FI_SEND: u64 = 1 << 11;
    FI_REMOTE_READ: u64 = 1 << 12;
    FI_REMOTE_WRITE: u64 = 1 << 13;
    FI_COMPLETION: u64 = 1 << 24;
    FI_DELIVERY_COMPLETE: u64 = 1 << 28;

    FI_CONTEXT2: u64 = 1 << 52;
    FI_CONTEXT: u64 = 1 << 59;

    FI_MR_LOCAL: c_int = 1 << 2;
    FI_MR_VIRT_ADDR: c_int = 1 << 4;
    FI_MR_ALLOCATED: c_int = 1 << 5;
    FI_MR_PROV_KEY: c_int = 1 << 6;
    FI_MR_ENDPOINT: c_int = 1 << 9;

    FI_SOCKADDR_IN: u32 = 2;
    FI_SOCKADDR_IN6: u32 = 3;
    FI_ADDR_STR: u32 = 9;
    FI_ADDR_UNSPEC: u64 = u64::MAX;

    FI_EP_RDM: c_int = 3;
    FI_THREAD_DOMAIN: c_int = 3;
    FI_PROGRESS_MANUAL: c_int = 2;
    FI_RM_ENABLED: c_int = 2;
    FI_CQ_FORMAT_MSG: c_int = 2;
    FI_WAIT_NONE: c_int = 0;
    FI_WAIT_FD: c_int = 3;
    FI_GETWAIT: c_int = 5;
    FI_ENABLE: c_int = 6;
    FI_BUS_PCI: c_int = 1;

    FI_UINT32: c_int = 5;
    FI_UINT64: c_int = 7;
    FI_SUM: c_int = 2;
    FI_ATOMIC_READ: c_int = 10;
    FI_ATOMIC_WRITE: c_int = 11;
    FI_CSWAP: c_int = 12;

    FI_EAGAIN: c_int = 11;
    FI_EINTR: c_int = 4;
    FI_ENODATA: c_int = 61;
    FI_ENOKEY: c_int = 266;
    FI_EAVAIL: c_int = 259;
}

pub type Opaque = *mut c_void;

/// A function that is never called here.
type Unused = *const c_void;

/// Makes an object of type `T` from a parent `P` and attributes `A`.
type Open<P, A, T> = unsafe extern "C" fn(*mut P, *mut A, *mut *mut T, Opaque) -> c_int;

/// Takes a buffer, its length and descriptor, an address and a context.
type Transfer = unsafe extern "C" fn(*mut fid_ep, *mut u8, usize, Opaque, u64, Opaque) -> isize;

/// Tells whether an operation on a type is supported, and on how many elements at once.
type Validity = unsafe extern "C" fn(*mut fid_ep, c_int, c_int, *mut usize) -> c_int;

records! {
    iovec {
        iov_base: *mut u8,
        iov_len: usize,
    }
    sockaddr_in {
        sin_family: u16,
        sin_port: u16,
        sin_addr: [u8; 4],
    }
    sockaddr_in6 {
        sin6_family: u16,
        sin6_port: u16,
        sin6_flowinfo: u32,
        sin6_addr: [u8; 16],
    }
    fi_info {
        next: *mut fi_info,
        caps: u64,
        mode: u64,
        addr_format: u32,
        src_addrlen: usize,
        dest_addrlen: usize,
        src_addr: Opaque,
        dest_addr: Opaque,
        handle: Opaque,
        tx_attr: *mut fi_tx_attr,
        rx_attr: *mut fi_rx_attr,
        ep_attr: *mut fi_ep_attr,
        domain_attr: *mut fi_domain_attr,
        fabric_attr: *mut fi_fabric_attr,
        nic: *const fid_nic,
    }
    fi_tx_attr {
        caps: u64,
        mode: u64,
        op_flags: u64,
        msg_order: u64,
        comp_order: u64,
        inject_size: usize,
        size: usize,
    }
    fi_rx_attr {
        caps: u64,
        mode: u64,
        op_flags: u64,
        msg_order: u64,
        comp_order: u64,
        total_buffered_recv: usize,
        size: usize,
    }
    fi_ep_attr {
        r#type: c_int,
        protocol: u32,
        protocol_version: u32,
        max_msg_size: usize,
        msg_prefix_size: usize,
    }
    fi_domain_attr {
        domain: Opaque,
        name: *const c_char,
        threading: c_int,
        control_progress: c_int,
        data_progress: c_int,
        resource_mgmt: c_int,
        av_type: c_int,
        mr_mode: c_int,
        mr_key_size: usize,
    }
    fi_fabric_attr {
        fabric: Opaque,
        name: *const c_char,
        prov_name: *const c_char,
    }
    fid_nic {
        fid: fid,
        device_attr: Opaque,
        bus_attr: *const fi_bus_attr,
        link_attr: *const fi_link_attr,
    }
    fi_bus_attr {
        bus_type: c_int,
        attr: fi_pci_attr,
    }
    fi_pci_attr {
        domain_id: u16,
        bus_id: u8,
        device_id: u8,
        function_id: u8,
    }
    fi_link_attr {
        address: *const c_char,
        mtu: usize,
        speed: usize,
        state: c_int,
        network_type: *const c_char,
    }

    fid {
        fclass: usize,
        context: Opaque,
        ops: *const fi_ops,
    }
    fi_ops {
        size: usize,
        close: unsafe extern "C" fn(*mut fid) -> c_int,
        bind: unsafe extern "C" fn(*mut fid, *mut fid, u64) -> c_int,
        control: unsafe extern "C" fn(*mut fid, c_int, Opaque) -> c_int,
    }

    fid_fabric {
        fid: fid,
        ops: *const fi_ops_fabric,
    }
    fi_ops_fabric {
        size: usize,
        domain: Open<fid_fabric, fi_info, fid_domain>,
        passive_ep: Unused,
        eq_open: Open<fid_fabric, fi_eq_attr, fid_eq>,
        wait_open: Unused,
        trywait: unsafe extern "C" fn(*mut fid_fabric, *mut *mut fid, c_int) -> c_int,
    }

    fid_domain {
        fid: fid,
        ops: *const fi_ops_domain,
        mr: *const fi_ops_mr,
    }
    fi_ops_domain {
        size: usize,
        av_open: Open<fid_domain, fi_av_attr, fid_av>,
        cq_open: Open<fid_domain, fi_cq_attr, fid_cq>,
        endpoint: Open<fid_domain, fi_info, fid_ep>,
    }
    fi_ops_mr {
        size: usize,
        reg: unsafe extern "C" fn(
            *mut fid, *const u8, usize, u64, u64, u64, u64, *mut *mut fid_mr, Opaque,
        ) -> c_int,
    }
    fid_mr {
        fid: fid,
        mem_desc: Opaque,
        key: u64,
    }

    fi_av_attr {
        r#type: c_int,
        rx_ctx_bits: c_int,
        count: usize,
        ep_per_node: usize,
        name: *const c_char,
        map_addr: Opaque,
        flags: u64,
    }
    fid_av {
        fid: fid,
        ops: *const fi_ops_av,
    }
    fi_ops_av {
        size: usize,
        insert: unsafe extern "C" fn(*mut fid_av, *const u8, usize, *mut u64, u64, Opaque) -> c_int,
        insertsvc: Unused,
        insertsym: Unused,
        remove: unsafe extern "C" fn(*mut fid_av, *mut u64, usize, u64) -> c_int,
    }

    fi_eq_attr {
        size: usize,
        flags: u64,
        wait_obj: c_int,
        signaling_vector: c_int,
        wait_set: Opaque,
    }
    fid_eq {
        fid: fid,
    }

    fi_cq_attr {
        size: usize,
        flags: u64,
        format: c_int,
        wait_obj: c_int,
        signaling_vector: c_int,
        wait_cond: c_int,
        wait_set: Opaque,
    }
    fid_cq {
        fid: fid,
        ops: *const fi_ops_cq,
    }
    fi_ops_cq {
        size: usize,
        read: unsafe extern "C" fn(*mut fid_cq, *mut fi_cq_msg_entry, usize) -> isize,
        readfrom: Unused,
        readerr: unsafe extern "C" fn(*mut fid_cq, *mut fi_cq_err_entry, u64) -> isize,
    }
    fi_cq_msg_entry {
        op_context: Opaque,
        flags: u64,
        len: usize,
    }
    fi_cq_err_entry {
        op_context: Opaque,
        flags: u64,
        len: usize,
        buf: Opaque,
        data: u64,
        tag: u64,
        olen: usize,
        err: c_int,
        prov_errno: c_int,
        err_data: Opaque,
        err_data_size: usize,
    }
    fi_context2 {
        internal: [Opaque; 8],
    }

    fid_ep {
        fid: fid,
        ops: *const fi_ops_ep,
        cm: *const fi_ops_cm,
        msg: *const fi_ops_msg,
        rma: *const fi_ops_rma,
        tagged: *const fi_ops_tagged,
        atomic: *const fi_ops_atomic,
    }
    fi_ops_ep {
        size: usize,
        cancel: unsafe extern "C" fn(*mut fid, Opaque) -> isize,
    }
    fi_ops_cm {
        size: usize,
        setname: Unused,
        getname: unsafe extern "C" fn(*mut fid, *mut u8, *mut usize) -> c_int,
    }
    fi_ops_msg {
        size: usize,
        recv: Transfer,
        recvv: Unused,
        recvmsg: Unused,
        send: Transfer,
        sendv: Unused,
        sendmsg: Unused,
        inject: unsafe extern "C" fn(*mut fid_ep, *const u8, usize, u64) -> isize,
    }
    fi_ops_rma {
        size: usize,
        read: unsafe extern "C" fn(*mut fid_ep, *mut u8, usize, Opaque, u64, u64, u64, Opaque) -> isize,
        readv: Unused,
        readmsg: Unused,
        write: Unused,
        writev: Unused,
        writemsg: unsafe extern "C" fn(*mut fid_ep, *const fi_msg_rma, u64) -> isize,
    }
    fi_msg_rma {
        msg_iov: *const iovec,
        desc: *mut Opaque,
        iov_count: usize,
        addr: u64,
        rma_iov: *const fi_rma_iov,
        rma_iov_count: usize,
        context: Opaque,
        data: u64,
    }
    fi_rma_iov {
        addr: u64,
        len: usize,
        key: u64,
    }
    fi_ops_tagged {
        size: usize,
        recv: unsafe extern "C" fn(*mut fid_ep, *mut u8, usize, Opaque, u64, u64, u64, Opaque) -> isize,
        recvv: Unused,
        recvmsg: Unused,
        send: unsafe extern "C" fn(*mut fid_ep, *const u8, usize, Opaque, u64, u64, Opaque) -> isize,
    }
    fi_ops_atomic {
        size: usize,
        write: Unused,
        writev: Unused,
        writemsg: Unused,
        inject: Unused,
        readwrite: unsafe extern "C" fn(
            *mut fid_ep, *const u8, usize, Opaque, *mut u8, Opaque, u64, u64, u64, c_int, c_int, Opaque,
        ) -> isize,
        readwritev: Unused,
        readwritemsg: Unused,
        compwrite: unsafe extern "C" fn(
            *mut fid_ep, *const u8, usize, Opaque, *const u8, Opaque, *mut u8, Opaque, u64, u64, u64, c_int, c_int,
            Opaque,
        ) -> isize,
        compwritev: Unused,
        compwritemsg: Unused,
        writevalid: Unused,
        readwritevalid: Validity,
        compwritevalid: Validity,
    }
}
