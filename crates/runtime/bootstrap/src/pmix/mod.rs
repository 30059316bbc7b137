//! The client of a launcher that serves PMIx: `srun --mpi=pmix`, or Open MPI's `mpiexec`.

mod library;

use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr::{from_ref, null, null_mut, slice_from_raw_parts};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use tutti_error::{Result, error};
use tutti_pmi::escape;
use tutti_sys::dynamic::free;

use library::{
    BYTE_OBJECT, Bytes, Data, ERR_NOT_FOUND, GLOBAL, Info, Library, OPERATION_SUCCEEDED, Proc,
    RANK_UNDEFINED, RANK_WILDCARD, STRING, SUCCESS, UINT32, Value,
};

/// The variables by which libpmix finds out who a process is.
pub(crate) const NAMESPACE: &str = "PMIX_NAMESPACE";
pub(crate) const RANK: &str = "PMIX_RANK";

static CLIENT: OnceLock<Result<Client>> = OnceLock::new();

/// The status of the fence that has just ended, and the means to wait for it.
static FENCED: (Mutex<Option<c_int>>, Condvar) = (Mutex::new(None), Condvar::new());

/// The ranks whose values are on their way.
static PREFETCHING: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

extern "C" fn end_fence(status: c_int, _: *mut c_void) {
    *lock(&FENCED.0) = Some(status);
    FENCED.1.notify_all();
}

pub(crate) fn sleep_in_fence(limit: Duration) {
    drop(FENCED.1.wait_timeout_while(lock(&FENCED.0), limit, |status| status.is_none()));
}

/// A connection to the launcher. Any thread may use it.
pub(crate) struct Client {
    library: Library,
    me: Proc,
    /// How many it has passed.
    fences: AtomicU32,
}

impl Client {
    /// Connects, the first time.
    pub fn connect() -> Result<&'static Self> {
        let connect = || {
            let (library, mut me) = (Library::load()?, Proc { namespace: [0; _], rank: 0 });
            // SAFETY: `me` is writable, and there are no options.
            library.check("PMIx_Init", unsafe { (library.init)(&mut me, null_mut(), 0) })?;
            Ok(Self { library, me, fences: AtomicU32::new(0) })
        };
        CLIENT.get_or_init(connect).as_ref().map_err(Clone::clone)
    }

    pub fn connected() -> Option<&'static Self> {
        CLIENT.get()?.as_ref().ok()
    }

    pub fn rank(&self) -> u32 {
        self.me.rank
    }

    pub fn namespace(&self) -> String {
        CStr::from_bytes_until_nul(&self.me.namespace).unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn size(&self) -> Result<u32> {
        let size = self.number(RANK_WILDCARD, c"pmix.job.size")?.filter(|&size| size > self.rank());
        size.ok_or_else(|| error!(Other, "the launcher gives no job size that includes rank {}", self.rank()))
    }

    pub fn appnum(&self) -> Option<u32> {
        self.number(self.rank(), c"pmix.appnum").ok()?
    }

    pub fn universe_size(&self) -> Option<u32> {
        self.number(RANK_WILDCARD, c"pmix.univ.size").ok()?
    }

    /// A number for each rank's host, unless the launcher does not say. Then it says so to every rank.
    pub fn hosts(&self, size: u32) -> Result<Option<Vec<u32>>> {
        if self.number(RANK_WILDCARD, c"pmix.local.size")? == Some(size) {
            return Ok(Some(vec![0; size as usize]));
        }
        match self.hosts_from_maps(size) {
            None => (0..size).map(|rank| self.number(rank, c"pmix.nodeid")).collect(),
            hosts => Ok(hosts),
        }
    }

    /// The same from the maps that came with the job, if they place every rank once.
    fn hosts_from_maps(&self, size: u32) -> Option<Vec<u32>> {
        let mut hosts = vec![None; size as usize];
        for (host, name) in (0..).zip(self.host_names()?.split(|&byte| byte == b',')) {
            for rank in self.ranks_on(&CString::new(name).ok()?)? {
                if hosts.get_mut(rank as usize)?.replace(host).is_some() {
                    return None;
                }
            }
        }
        hosts.into_iter().collect()
    }

    /// Separated by commas.
    fn host_names(&self) -> Option<Vec<u8>> {
        let mut list = null_mut();
        // SAFETY: the namespace is a C string. On success the list is null or a C string for us to free.
        unsafe {
            let status = (self.library.resolve_nodes)(self.me.namespace.as_ptr(), &mut list);
            (status == SUCCESS && !list.is_null()).then(|| {
                let names = CStr::from_ptr(list).to_bytes().to_vec();
                free(list.cast());
                names
            })
        }
    }

    /// `PMIx_Resolve_peers` would ask the launcher, which all ranks of a host would then do for every host.
    fn ranks_on(&self, host: &CStr) -> Option<Vec<u32>> {
        let options =
            [Info::flag("pmix.optional"), Info::flag("pmix.node.info"), Info::text("pmix.hname", host)];
        // SAFETY: a value of this kind holds null or a C string from malloc, which is the caller's to free.
        let list = self.look_up(RANK_UNDEFINED, c"pmix.lpeers", &options, STRING, |data| unsafe {
            let list =
                (!data.string.is_null()).then(|| CStr::from_ptr(data.string).to_string_lossy().into_owned());
            free(data.string.cast_mut().cast());
            list
        });
        list.ok()??.unwrap_or_default().split_terminator(',').map(|rank| rank.parse().ok()).collect()
    }

    pub fn put(&self, key: &str, value: &str) -> Result {
        self.put_text(&own_key(key), value)
    }

    /// Gives the launcher what has been put.
    pub fn commit(&self) -> Result {
        // SAFETY: it has no preconditions once connected.
        self.library.check("PMIx_Commit", unsafe { (self.library.commit)() })
    }

    /// Also asks the launcher to bring the ranks' values to each host.
    pub fn enter_fence(&self) -> Result {
        self.put_text(&fence_key(self.fences.load(Relaxed) + 1), "passed")?;
        self.commit()?;
        let collect = Box::leak(Box::new(Info::flag("pmix.collect")));
        // SAFETY: no ranks means the whole job, and the one option is never freed.
        match unsafe { (self.library.fence_nb)(null(), 0, collect, 1, end_fence, null_mut()) } {
            SUCCESS => {}
            OPERATION_SUCCEEDED => end_fence(SUCCESS, null_mut()),
            failure => end_fence(failure, null_mut()),
        }
        Ok(())
    }

    pub fn has_passed_fence(&self) -> Result<bool> {
        let Some(status) = lock(&FENCED.0).take() else { return Ok(false) };
        self.fences.fetch_add(1, Relaxed);
        self.library.check("PMIx_Fence", status).map(|()| true)
    }

    /// Asks the launcher to bring a value here once it exists, for a later [`Self::get`].
    pub fn prefetch(&self, rank: u32, key: &str) -> Result {
        type Request = (Proc, CString);
        unsafe extern "C" fn arrived(_: c_int, _: *mut Value, request: *mut c_void) {
            // SAFETY: this is the box from below, which libpmix hands back once.
            lock(&PREFETCHING).remove(&unsafe { Box::from_raw(request.cast::<Request>()) }.0.rank);
        }
        if !lock(&PREFETCHING).insert(rank) {
            return Ok(());
        }
        let request: *mut Request = Box::into_raw(Box::new((Proc { rank, ..self.me }, own_key(key))));
        // SAFETY: the name and the key live until the callback, and there are no options.
        let status = unsafe {
            (self.library.get_nb)(
                &raw const (*request).0,
                (*request).1.as_ptr(),
                null(),
                0,
                arrived,
                request.cast(),
            )
        };
        self.library.check("PMIx_Get", status)
    }

    pub fn get(&self, rank: u32, key: &str) -> Result<Option<String>> {
        let (key, fences) = (own_key(key), self.fences.load(Relaxed));
        let value = self.text(rank, &key, &[at_once()])?;
        if value.is_some() || fences == 0 {
            return Ok(value);
        }
        // Open MPI's launcher fetches a rank's values only for a get that waits, and one for a key that was
        // never put waits for ever. The key of the last fence is sure to exist, and brings the others along.
        self.text(rank, &fence_key(fences), &[])?;
        self.text(rank, &key, &[at_once()])
    }

    /// Asks the launcher to end the job. It may return.
    pub fn abort(&self, status: u8) {
        // SAFETY: the message is a C string, and no ranks means the whole job.
        unsafe { (self.library.abort)(status.into(), c"MPI_Abort".as_ptr(), null_mut(), 0) };
    }

    /// After a fence, it waits for all ranks first, as this one's values may go when it leaves. Without one, some
    /// ranks may never come.
    pub fn finalize(&self) {
        // SAFETY: no ranks means the whole job, and there are no options.
        unsafe {
            if self.fences.load(Relaxed) > 0 {
                (self.library.fence)(null(), 0, null(), 0);
            }
            (self.library.finalize)(null(), 0);
        }
    }

    /// Text goes as bytes, because a long string can come back compressed.
    fn put_text(&self, key: &CStr, text: &str) -> Result {
        let bytes = Bytes { start: text.as_ptr(), len: text.len() };
        let mut value = Value { kind: BYTE_OBJECT, data: Data { bytes } };
        // SAFETY: the key and the text outlive the call, which copies them.
        self.library.check("PMIx_Put", unsafe { (self.library.put)(GLOBAL, key.as_ptr(), &mut value) })
    }

    fn text(&self, rank: u32, key: &CStr, options: &[Info]) -> Result<Option<String>> {
        // SAFETY: a value of this kind holds null or bytes from malloc, which are the caller's to free.
        self.look_up(rank, key, options, BYTE_OBJECT, |data| unsafe {
            let Bytes { start, len } = data.bytes;
            let text = String::from_utf8_lossy(slice_from_raw_parts(start, len).as_ref().unwrap_or_default())
                .into_owned();
            free(start.cast_mut().cast());
            text
        })
    }

    fn number(&self, rank: u32, key: &CStr) -> Result<Option<u32>> {
        // SAFETY: a value of this kind holds this member.
        self.look_up(rank, key, &[at_once()], UINT32, |data| unsafe { data.uint32 })
    }

    /// Reads a value if there is one of this kind.
    fn look_up<T>(
        &self,
        rank: u32,
        key: &CStr,
        options: &[Info],
        kind: u16,
        read: impl FnOnce(&Data) -> T,
    ) -> Result<Option<T>> {
        let (process, mut value) = (Proc { rank, ..self.me }, null_mut());
        let first = options.first().map_or(null(), from_ref);
        // SAFETY: all pointers are to live values of the declared types.
        let status = unsafe { (self.library.get)(&process, key.as_ptr(), first, options.len(), &mut value) };
        if status == ERR_NOT_FOUND {
            return Ok(None);
        }
        self.library.check("PMIx_Get", status)?;
        // SAFETY: on success the value comes from malloc, and is the caller's to free.
        unsafe {
            let result = value.as_ref().filter(|value| value.kind == kind).map(|value| read(&value.data));
            free(value.cast());
            Ok(result)
        }
    }
}

/// Makes a get answer without waiting for a value to come.
fn at_once() -> Info {
    Info::flag("pmix.immediate")
}

fn fence_key(number: u32) -> CString {
    own_key(&format!("/fence/{number}"))
}

/// Keys that begin with `pmix` are reserved.
fn own_key(key: &str) -> CString {
    CString::new(format!("tutti.{}", escape(key))).expect("a zero is escaped")
}
